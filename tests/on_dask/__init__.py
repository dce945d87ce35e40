"""Dask collections give the results of the same rows in memory."""
