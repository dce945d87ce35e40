"""Fits on Dask collections. Nothing here is imported until one is passed."""

from importlib.metadata import version

# The client and its workers must agree on this. Raise the format when a request, an answer or a
# task's arguments change between releases.
VERSION = f"{version('taufit')} (format 2)"
