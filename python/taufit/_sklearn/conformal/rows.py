"""X in a form whose rows can be counted and picked, with its columns and types as they were."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from taufit._input.arrays import is_instance, refuse_dask


def in_memory(X: Any) -> Any:
    """Return a frame as one of pandas, polars or Arrow, which estimators know; else X itself."""
    if hasattr(type(X), "to_native"):  # narwhals
        X = X.to_native()
    refuse_dask(X, "X")
    known = is_instance(X, "pandas", "DataFrame", "Series") or is_instance(X, "polars", "DataFrame")
    if not known and hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        return import_module("pyarrow").table(X)
    return X


def pick(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return these rows of what `in_memory` gave."""
    return X.take(rows) if is_instance(X, "pyarrow", "Table") else _safe_indexing(X, rows)
