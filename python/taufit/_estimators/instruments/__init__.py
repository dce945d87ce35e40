"""Quantile regression with instrumental variables."""
