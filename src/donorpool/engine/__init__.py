"""The loop over a job's steps, the fills that it returns, and their flags and audit."""
