"""Stored values read as numbers, dates, codes and gaps. Nothing here knows about files."""
