"""Weighted k-means and nearest neighbours, on arrays only."""
