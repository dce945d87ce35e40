"""The estimators, with a file or a folder each."""
