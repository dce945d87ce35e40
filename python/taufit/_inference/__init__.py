"""Standard errors, tests and their presentation."""
