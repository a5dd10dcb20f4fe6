"""Clustering variables that have gaps (Lorga da Silva, Bacelar-Nicolau and Saporta)."""
