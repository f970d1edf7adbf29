"""The figures of a column that are watched for steps, and the honest events that are let pass."""
