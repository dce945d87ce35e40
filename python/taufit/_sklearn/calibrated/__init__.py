"""A classifier with calibrated probabilities."""
