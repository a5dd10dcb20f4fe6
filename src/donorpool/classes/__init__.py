"""From cells to scores to classes, and the saved form of the result."""
