"""Similarities between variables, their trees, and how far to trust them."""
