"""Record keys, reproducible random numbers, survey weights and sample designs."""
