"""Weighted k-means, Ward's method and nearest neighbours. These work on arrays and know nothing of tables."""
