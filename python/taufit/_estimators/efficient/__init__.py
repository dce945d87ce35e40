"""Quantile regression weighted by an estimate of the density."""
