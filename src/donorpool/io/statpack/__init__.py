"""SAS, SPSS and Stata files."""
