"""From a model and its training rows to standard errors, draws and tests."""
