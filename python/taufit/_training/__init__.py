"""The rows behind a fit: in memory, sparse, on Dask, or gone."""
