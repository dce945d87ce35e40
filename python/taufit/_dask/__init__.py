"""Fits on Dask collections. Nothing here is imported until one is passed."""

from taufit import _core

# The client and its workers must agree on this. Raise the format when a request, an answer or a
# task's arguments change between releases.
VERSION = f"{_core.VERSION} (format 2)"
