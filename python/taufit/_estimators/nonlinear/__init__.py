"""Quantile regression on a function that is not linear in its parameters."""
