"""Imputation classes: groups of records that are alike enough to donate values to each other.

Records with the same values of the auxiliary columns form a cell, and a method assigns the cells to classes.
`build.py` is the entry point. The default method is in `learned/`, and the others are in `listed/`.
"""
