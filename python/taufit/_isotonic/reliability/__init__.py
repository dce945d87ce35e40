"""Reliability diagrams without bins."""
