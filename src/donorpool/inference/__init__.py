"""Estimates from imputed data, with standard errors that include the variance due to imputation."""
