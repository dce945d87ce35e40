"""Additive models: formulas with smooth terms, whose penalties are chosen from the data."""
