"""Quantile regression forests."""
