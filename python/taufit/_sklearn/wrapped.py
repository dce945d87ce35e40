"""Data for another library's estimator, with its columns and types as they were."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from taufit._input.arrays import is_instance, refuse_dask
from taufit._input.data import require_same_index
from taufit._input.labels import as_labels, require_column


def in_memory(X: Any) -> Any:
    """Return a frame as one of pandas, polars or Arrow, which estimators know; else X itself."""
    if hasattr(type(X), "to_native"):  # narwhals
        X = X.to_native()
    refuse_dask(X, "X")
    known = is_instance(X, "pandas", "DataFrame", "Series") or is_instance(X, "polars", "DataFrame")
    if not known and hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        return import_module("pyarrow").table(X)
    return X


def row_count(X: Any) -> int:
    """Return the number of rows of what `in_memory` gave."""
    if X is None:
        raise TypeError("X must be an array, a list or a data frame, not None")
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def pick(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return these rows of what `in_memory` gave."""
    return X.take(rows) if is_instance(X, "pyarrow", "Table") else _safe_indexing(X, rows)


def labels_beside(values: Any, name: str, X: Any, rows: int) -> tuple[Any, Any]:
    """Return the code of each row's label, and the labels. Without any, every code is 0."""
    if values is None:
        return np.zeros(rows, np.int64), None
    require_column(values, name)
    codes, labels = as_labels(values, name)
    if len(codes) != rows:
        raise ValueError(f"{name} has {len(codes)} rows, but X has {rows}")
    require_same_index({"X": X, name: values})
    return codes, labels


def fit_weighted(model: Any, X: Any, y: Any, weights: Any) -> Any:
    """Fit a model, with the weights if there are any, and return it."""
    model.fit(X, y, **({} if weights is None else {_weights_argument(model): weights}))
    return model


def _weights_argument(model: Any) -> str:
    """Return the name under which ``model.fit`` takes weights."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, step = model.steps[-1]
        return f"{name}__{_weights_argument(step)}"
    return "sample_weight"
