"""Bayesian quantile regression."""
