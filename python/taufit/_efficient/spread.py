"""Each row's spread: one over its density, up to a factor."""

from typing import Any

import numpy as np

from taufit._inference.covariance import Array
from taufit._input.data import Data, Table
from taufit._quantile.prediction import predict
from taufit._quantile.regression import CollinearityWarning, solve
from taufit._quantile.result import QuantileFit
from taufit._quantile.sample import quantile
from taufit._warnings import silenced

# No spread counts as less than this share of the median.
FLOOR = 0.1
# The second round is weighted by the first, which sharpens the small spreads that matter most.
_ROUNDS = 2
# The relative variance of a median absolute residual of n rows is about this over n: 1.4 for
# normal errors, 2.1 for Laplace's and 2.5 for Cauchy's.
_NOISE = 2.0


def estimate_spread(
    data: Data, z: Table | None, between: list[float] | None, threads: int | None
) -> Array:
    """Return each row's spread, relative to the median. It is linear in ``z``, or else in X."""
    given = None if data.weights is None else np.asarray(data.weights, np.float64)
    spread, weights = np.ones(len(data.y)), given
    for _ in range(_ROUNDS):
        sizes = None
        if between is None:
            sizes = np.abs(_fit(data.x, data.y, weights, 0.5, threads).residuals)
            model = _fit(z or data.x, sizes, weights, 0.5, threads)
            fitted, mass = _fitted(model, z or data.x)[0], 0.5
        else:
            model = _fit(data.x, data.y, weights, between, threads)
            low, high = _fitted(model, data.x)
            fitted, mass = high - low, between[1] - between[0]
        if not (middle := quantile(fitted, 0.5, weights=given, threads=threads)) > 0:
            break
        noise = _NOISE * (1 - mass) / mass * (model._rank - 1)
        spread = _shrunk(fitted / middle, given, noise)
        floor = FLOOR if sizes is None else _floor(spread, sizes / middle, given, threads)
        np.maximum(spread, floor, out=spread)
        weights = 1 / spread if given is None else given / spread
    return spread


def _fit(x: Table, y: Any, weights: Any, tau: Any, threads: int | None) -> QuantileFit:
    # Even where the wanted quantile passes through the origin, others need not.
    with silenced(CollinearityWarning):
        return solve(Data(x, y, weights), tau, True, "auto", threads, progress=False)


def _fitted(model: QuantileFit, x: Table) -> Array:
    return predict(x, model._coef, True, model._levels, False, model._threads).T


def _shrunk(spread: Array, weights: Array | None, noise: float) -> Array:
    """Pull the spreads towards 1 by the share of their variance that is noise (James and Stein)."""
    rows = float(len(spread))
    if weights is not None:
        weights = weights / weights.max()
        rows = weights.sum() ** 2 / (weights @ weights)
    variance = np.average((spread - np.average(spread, weights=weights)) ** 2, weights=weights)
    kept = 1 - noise / (rows * variance) if rows * variance > noise else 0.0
    shrunk: Array = 1 + kept * (spread - 1)
    return shrunk


def _floor(spread: Array, sizes: Array, weights: Array | None, threads: int | None) -> float:
    """Return the median absolute residual of the rows said to be quietest, within [FLOOR, 1].

    A line through a curved spread dips at its end, where the rows also have the most leverage.
    """
    rows = len(spread) if weights is None else np.count_nonzero(weights)
    low = spread <= max(
        quantile(spread, min(rows**-0.5, 0.5), weights=weights, threads=threads), FLOOR
    )
    own = quantile(
        sizes[low], 0.5, weights=None if weights is None else weights[low], threads=threads
    )
    return float(np.clip(own, FLOOR, 1.0))
