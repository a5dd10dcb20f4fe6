"""Standard errors that count the imputation."""
