"""Fits on Dask collections. Nothing here is imported until one is passed."""
