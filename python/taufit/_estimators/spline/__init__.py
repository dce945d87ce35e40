"""Quantile smoothing by total variation."""
