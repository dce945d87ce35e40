"""The lasso's path, and the choice of its penalty."""
