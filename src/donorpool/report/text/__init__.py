"""Plain-text summaries."""
