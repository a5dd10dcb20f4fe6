"""The multivariate normal model for incomplete data: EM, and regression fills."""
