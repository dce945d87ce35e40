"""The probability integral transform: the level at which each y lies among its quantiles."""

from functools import partial
from importlib import import_module
from typing import Any, cast

import numpy as np

from taufit import _core
from taufit._base.arguments import as_levels
from taufit._base.memory import allocate
from taufit._base.types import Floats
from taufit._input.arrays import is_dask
from taufit._input.data import Data, Table, as_vector, bad_value, require_rows, require_same_index
from taufit._input.finite import columns_of
from taufit._sample.forecasts import Forecasts, Scored

# No level is closer to 0 or 1 than the last double below 1 is, so a z-score is within 8.21.
_LEAST_TAIL = 2.0**-53


def pit(y: Any, quantiles: Any, tau: Any) -> Any:
    """Return the level at which each ``y`` lies among its predicted quantiles.

    Each row's quantiles are sorted. The normal score of the level is linear in y between them, so
    a normal law is exact. Beyond the outer quantiles it goes on with the slope that it has from
    the middle one. A y that equals several quantiles gets the middle of their levels.

    Parameters
    ----------
    y : array-like of shape (n,)
        The observed values. If these or the quantiles are on Dask, the result is lazy.
    quantiles : array-like or data frame of shape (n, k)
        Any model's predictions, with one column for each level.
    tau : sequence of k floats
        Two or more different levels, in any order.

    Returns
    -------
    ndarray of shape (n,)
        Strictly between 0 and 1, or NaN where y or a quantile is missing. They are uniform if the
        quantiles are right, and ``scipy.special.ndtri`` makes them z-scores.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.pit([10, 11, 14], [[8, 10, 12]] * 3, [0.1, 0.5, 0.9]).round(3)
    array([0.5  , 0.739, 0.995])
    """
    levels = as_levels(tau)[0]
    _require_two(levels)
    forecasts = Forecasts(
        [y] if np.isscalar(y) else y, {"quantiles": quantiles}, levels, None, True
    )
    return forecasts.by_row(partial(_levels_among, levels), ())


def as_observed(y: Any, rows: int, beside: Any, name: str) -> Floats:
    """Return y as floats, one for each of the ``rows`` of the argument ``beside``."""
    values = as_vector([y] if np.isscalar(y) else y, "y").astype(np.float64)
    require_rows(rows, len(values), name)
    require_same_index({name: beside, "y": y})
    if (infinite := np.isinf(values)).any():
        raise bad_value("y", f"row {infinite.argmax()}", np.inf)
    return values


def pit_of_fit(X: Any, y: Any, predictions: Any, tau: Any) -> Floats:
    """Return `pit` of a fit's predictions at ``X``, without the levels that it could not fit."""
    if is_dask(predictions):
        return cast(Floats, pit(y, predictions, tau))
    levels = np.atleast_1d(tau)
    quantiles = np.reshape(predictions, (-1, len(levels)))
    values, known = as_observed(y, len(quantiles), X, "X"), ~np.isnan(quantiles).all(axis=0)
    if known.any() and not known.all():
        quantiles, levels = quantiles[:, known], levels[known]
    return cast(Floats, pit(values, quantiles, levels))


def _require_two(levels: list[float]) -> None:
    if len(set(levels)) < 2:
        raise ValueError("pit needs two or more different levels in tau")


def _levels_among(levels: list[float], scored: Scored) -> Floats:
    distinct, first = np.unique(levels, return_index=True)
    x, y, special = scored.data.x, scored.data.y, import_module("scipy.special")
    if len(distinct) < len(levels):
        columns = [columns_of(x)[j] for j in first]
        x = Table.of_columns(columns, list(map(str, distinct)), x.rows, x.name)
        scored = scored._replace(data=Data(x, y, None, x.name))
    out, tied = allocate((len(y),), "the levels"), np.empty(len(y), np.bool_)
    scored.call(_core.positions, distinct.tolist(), special.ndtri(distinct).tolist(), out, tied)
    # The core gives a normal score, or the level itself where y equals a quantile.
    tied_levels = out[tied]
    special.ndtr(out, out=out)
    out[tied] = tied_levels
    return out.clip(_LEAST_TAIL, 1 - _LEAST_TAIL, out=out)
