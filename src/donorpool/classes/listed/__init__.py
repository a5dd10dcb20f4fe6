"""Imputation classes that list their cells: Langlet's method, plain cells and an office's own grouping."""
