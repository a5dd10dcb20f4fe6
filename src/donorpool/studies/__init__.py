"""Hiding values that were reported, and scoring what a method puts in their place."""
