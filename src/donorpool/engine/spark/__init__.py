"""A step of a job on a Spark cluster."""
