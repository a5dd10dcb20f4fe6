"""Text summaries, figures and HTML reports of results, and the disclosure control that reports are under."""
