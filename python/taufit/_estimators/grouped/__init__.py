"""One formula, fitted to each group of rows."""
