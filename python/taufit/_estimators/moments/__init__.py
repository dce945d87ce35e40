"""Estimators that are made of least squares and sample quantiles."""
