"""Record keys, the mixer that turns them into draws, and survey weights."""
