"""Censored quantile regression."""
