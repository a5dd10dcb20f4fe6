"""Figures, the HTML page, and the statistics that are safe to put on them."""
