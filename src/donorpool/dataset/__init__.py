"""The input as a job sees it. It is read-only."""
