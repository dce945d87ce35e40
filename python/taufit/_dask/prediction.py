"""Lazy predictions, and their loss."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._dask.partitions import Partitions, Pieces, new_name
from taufit._dask.regression import null_losses
from taufit._dask.rows import DaskRows, Layout
from taufit._extras import import_extra
from taufit._input.data import Data
from taufit._quantile.goodness import totals
from taufit._quantile.loss import mean_losses

Predictor = Callable[[Any], NDArray[np.float64]]


def lazily(predictor: Predictor, X: Any, shape: tuple[int, ...]) -> Any:
    """Return a Dask array of a predictor's values, of this ``shape`` a row, cut as ``X`` is."""
    arrays = import_extra("dask.array", "dask", "Lazy prediction")
    partitions = Partitions({"X": X})
    graph, keys = partitions.map(_predict, None, predictor, shape)
    name, alias = new_name("predict"), import_extra("dask.task_spec", "dask", "Dask").Alias
    for place, key in enumerate(keys):
        block = (name, place, *(0 for _ in shape))
        graph[block] = alias(block, key)
    rows = X.chunks[0] if isinstance(X, arrays.Array) else (math.nan,) * partitions.count
    chunks = (rows, *((size,) for size in shape))
    return arrays.Array(graph, name, chunks, meta=np.empty((0, *shape)))


def losses(rows: DaskRows, predictor: Predictor, levels: list[float]) -> tuple[Any, list[float]]:
    """Return the summed losses of a predictor, and those of the best constants."""
    own = rows.partitions.reduce(_losses, _add, rows.layout(True, None), predictor, levels)
    return own.tolist(), null_losses(rows, levels, None)


def _predict(pieces: Pieces, _: int, predictor: Predictor, shape: tuple[int, ...]) -> Any:
    return predictor(pieces["X"]).reshape(-1, *shape) if len(pieces["X"]) else np.empty((0, *shape))


def _losses(
    pieces: Pieces, place: int, layout: Layout, predictor: Predictor, levels: list[float]
) -> NDArray[np.float64]:
    data = layout.data(pieces, place)
    if data is None or (data.weights is not None and not data.weights.any()):
        return np.zeros(len(levels))
    predicted = Data(predictor(pieces["X"]), data.y, data.weights, weights_name=data.weights_name)
    return np.array([mean * totals(data).weight for mean in mean_losses(predicted, levels, 1)])


def _add(results: list[NDArray[np.float64]], *_: object) -> Any:
    return np.sum(results, axis=0)
