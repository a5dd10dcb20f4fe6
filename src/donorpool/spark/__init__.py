"""The same steps on a cluster. The driver holds levels and cells, and never records."""
