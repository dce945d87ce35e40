"""Training rows on Dask. Nothing here is imported until a collection is passed."""
