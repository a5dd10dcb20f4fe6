"""Frames and files in, and the same table out with its gaps filled."""
