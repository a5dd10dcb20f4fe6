"""Removing or hiding values, and comparing methods by how well they restore them."""
