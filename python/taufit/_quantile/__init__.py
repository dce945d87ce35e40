"""Quantile regression: the functions, their result and the estimator."""
