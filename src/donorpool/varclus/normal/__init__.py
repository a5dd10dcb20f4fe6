"""The multivariate normal model for incomplete data: its estimation by EM, and the fills that it gives.

Throughout, `values` is a matrix of rows by variables with NaN for a gap, and `weights` has one weight for
each row, or is None if the rows count equally.
"""
