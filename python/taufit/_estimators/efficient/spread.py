"""Each row's spread: one over its density, up to a factor."""

from typing import Any

import numpy as np

from taufit._base.types import Floats
from taufit._base.warnings import CollinearityWarning, silenced
from taufit._estimators.linear.solve import solve_plain
from taufit._fit.given import of_arrays
from taufit._input.data import Data, Table
from taufit._sample.quantile import quantile
from taufit._training.exact import Dense

# No spread counts as less than this share of the median.
FLOOR = 0.1
# The second round is weighted by the first, which sharpens the small spreads that matter most.
_ROUNDS = 2
# The relative variance of a median absolute residual of n rows is about this over n: 1.4 for
# normal errors, 2.1 for Laplace's and 2.5 for Cauchy's.
_NOISE = 2.0


def estimate_spread(
    data: Data, z: Table | None, between: list[float] | None, threads: int | None
) -> Floats:
    """Return each row's spread, relative to the median. It is linear in ``z``, or else in X."""
    given = None if data.weights is None else np.asarray(data.weights, np.float64)
    spread, weights = np.ones(len(data.y)), given
    for _ in range(_ROUNDS):
        sizes = None
        if between is None:
            sizes = np.abs(_fit(data.x, data.y, weights, 0.5, threads).residuals())
            model = _fit(z or data.x, sizes, weights, 0.5, threads).model
            fitted, mass = model.at(z or data.x, False, threads)[:, 0], 0.5
        else:
            model = _fit(data.x, data.y, weights, between, threads).model
            low, high = model.at(data.x, False, threads).T
            fitted, mass = high - low, between[1] - between[0]
        if not (middle := quantile(fitted, 0.5, weights=given, threads=threads)) > 0:
            break
        noise = _NOISE * (1 - mass) / mass * (model.rank - 1)
        spread = _shrunk(fitted / middle, given, noise)
        floor = FLOOR if sizes is None else _floor(spread, sizes / middle, given, threads)
        np.maximum(spread, floor, out=spread)
        weights = 1 / spread if given is None else given / spread
    return spread


def _fit(x: Table, y: Any, weights: Any, tau: Any, threads: int | None) -> Dense:
    # Even where the wanted quantile passes through the origin, others need not.
    with silenced(CollinearityWarning):
        given = of_arrays(Data(x, y, weights), fit_intercept=True)
        return solve_plain(given, tau, "auto", threads, None, False)[0]


def _shrunk(spread: Floats, weights: Floats | None, noise: float) -> Floats:
    """Pull the spreads towards 1 by the share of their variance that is noise (James and Stein)."""
    rows = float(len(spread))
    if weights is not None:
        weights = weights / weights.max()
        rows = weights.sum() ** 2 / (weights @ weights)
    variance = np.average((spread - np.average(spread, weights=weights)) ** 2, weights=weights)
    kept = 1 - noise / (rows * variance) if rows * variance > noise else 0.0
    shrunk: Floats = 1 + kept * (spread - 1)
    return shrunk


def _floor(spread: Floats, sizes: Floats, weights: Floats | None, threads: int | None) -> float:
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
