"""Delimited and fixed-width text files."""
