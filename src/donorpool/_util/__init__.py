"""Arrays, threads, progress messages and the matching of names."""
