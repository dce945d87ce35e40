"""The length of the blocks in the block bootstrap."""

import math

import numpy as np

from taufit._base.arguments import as_count
from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats, Integers
from taufit._input.finite import columns_of
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.exact import Exact

# The length that best estimates a variance is too short for intervals: they suffer from its bias,
# and their degrees of freedom allow for its noise.
_STRETCH = 2.0
# A chosen length leaves at least this many blocks in the data.
_FEWEST_BLOCKS = 6
# With more columns than this, the fitted values stand for them.
_MOST_COLUMNS = 100


def block_length(
    model: Model, training: Training, clusters: Integers | None, units: int, block: object
) -> int:
    """Return the length that was given, or choose one. It counts rows, or else clusters.

    For n scores that follow an AR(1) with coefficient r, the variance has its least mean squared
    error at ``(2 r / (1 - r^2))^(2/3) (3 n / 2)^(1/3)``. The most dependent score decides.
    """
    if block is not None:
        if 2 * (length := as_count(block, "block", 1)) > units:
            noun = "rows" if clusters is None else "clusters"
            raise ValueError(f"block must be at most half of the {units:,} {noun}, not {length:,}")
        return length
    r = _largest_autocorrelation(model, training, clusters)
    best = (2 * r / (1 - r**2)) ** (2 / 3) * (1.5 * units) ** (1 / 3)
    return max(min(math.ceil(_STRETCH * best), units // _FEWEST_BLOCKS), 1)


def _largest_autocorrelation(model: Model, training: Training, clusters: Integers | None) -> float:
    """Return the largest size at lag 1 over the scores ``w (tau - [r < 0]) x``, with x centred."""
    data = training.rows("fit.bootstrap")
    if isinstance(training, Exact):
        residuals = training.all_residuals
    else:
        linear = model._replace(effects=())
        residuals = data.y - linear.at(data.x, False, training.threads).T
    # A row on the fit has no sign, and neither has one at a level that is not identified.
    taus = np.array(model.levels)[:, None]
    signs = taus * (residuals > 0) - (1 - taus) * (residuals < 0)
    weights = np.ones(len(data.y)) if data.weights is None else data.weights / data.weights.max()

    if data.x.columns > _MOST_COLUMNS:
        columns = list(data.y - residuals[model.identified])
    else:
        columns = columns_of((training.for_least_squares(())[0]).x)
    largest = _autocorrelation(signs * weights, clusters)
    for column in columns:
        centred = column - np.average(column, weights=weights.astype(np.float64))
        largest = max(largest, _autocorrelation(signs * (weights * centred), clusters))
    return largest


def _autocorrelation(scores: Floats, clusters: Integers | None) -> float:
    if clusters is not None:
        scores = np.array([np.bincount(clusters, level) for level in scores], np.float64)
    series = unit_rows(scores - scores.mean(axis=1, keepdims=True))[0]
    return float(np.abs((series[:, 1:] * series[:, :-1]).sum(axis=1)).max())
