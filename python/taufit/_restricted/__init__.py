"""The lasso, bounds, constraints and levels that cannot cross."""
