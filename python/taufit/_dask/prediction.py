"""Lazy predictions, and their loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._dask.partitions import Partitions
from taufit._dask.pieces import Pieces
from taufit._dask.regression import null_losses
from taufit._dask.rows import DaskRows, Layout
from taufit._input.data import Data
from taufit._quantile.goodness import totals
from taufit._quantile.loss import mean_losses

Predictor = Callable[[Any], NDArray[np.float64]]


def lazily(predictor: Predictor, X: Any, shape: tuple[int, ...]) -> Any:
    """Return a Dask array of a predictor's values, of this ``shape`` a row, cut as ``X`` is."""
    return Partitions({"X": X}, keep_divisions=True).as_array(_predict, shape, predictor, shape)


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
