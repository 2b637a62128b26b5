"""ADMM with a coordinate descent step, for data with too many rows and columns to factor."""
