"""A fit: a model, its training rows, and what it refuses."""
