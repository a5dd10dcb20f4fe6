"""Imputation classes that are learned from the respondents, which is the default method."""
