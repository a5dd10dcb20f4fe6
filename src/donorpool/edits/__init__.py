"""Conditions, edit rules and formulas, written in SQL."""
