"""Least squares on a fit's rows, for comparison in tables and plots."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.refusal import NotOfferedError
from taufit._base.types import Floats
from taufit._inference.combinations import t_intervals
from taufit._inference.estimate import Errors, Grouping, Intervals
from taufit._input.data import Data
from taufit._input.finite import columns_of
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.meat import meat

# Rows are made dense a block at a time, of about this many values.
_BLOCK_VALUES = 1 << 18


class LeastSquares(NamedTuple):
    """Coefficients and their intervals as 1 x p, which are NaN where they are aliased."""

    coef: Floats
    intervals: Intervals
    # The name of the errors.
    se: str
    # With fixed effects, this is the share of the variance within them.
    r2: float


class _Solution(NamedTuple):
    coef: Floats
    # The sandwich's errors, before any correction for the degrees of freedom.
    spread: Floats
    r2: float


def obstacle(training: Training, errors: Errors) -> str | None:
    """Return why least squares cannot be set beside these errors, if it cannot."""
    if errors.censored_rows is not None:
        return "censoring biases it"
    if errors.se == "replicates":
        return "a summary does not keep the replicate weights that its errors would need"
    return training.no_least_squares


def least_squares(
    model: Model, training: Training, errors: Errors, grouping: Grouping
) -> LeastSquares:
    """Fit with a summary's weights, effects and dependence between rows."""
    if reason := obstacle(training, errors):
        raise NotOfferedError(f"least_squares does not apply here: {reason}")
    clusters = grouping.clusters
    data, inflation = training.for_least_squares(clusters)
    frequency = errors.weights == "frequency"
    found = _solve(data, model.schema.intercept, model.aliased_mask, grouping, frequency)
    count, rank = errors.observations, model.rank
    if clusters:
        if model.effects:
            # Effects that are nested in the clusters count as one intercept. The others have
            # inflation^2 = rows / (rows - their number).
            rows = len(data.y) if data.weights is None else np.count_nonzero(data.weights)
            rank += max(round(rows * (1 - inflation**-2)), 1) - model.absorbed_rank
        df = min(errors.clusters) - 1
        factor = (count - 1) * (df + 1) / df if df else np.nan
    else:
        df, factor = count - rank, count
    name = "CR1" if clusters else "HC1"
    if grouping.strata is not None:
        # The meat has each stratum's own factor.
        name, df, factor = "stratified", errors.df, count - 1
    elif grouping.lags is not None:
        name, df = f"HAC({grouping.lags})", min(df, errors.df)
    std_err = found.spread * np.sqrt(factor / (count - rank) if count > rank else np.nan)
    degrees = np.full((1, 1), max(df, 1.0))
    intervals = t_intervals(found.coef[None], std_err[None], degrees, errors.confidence)
    return LeastSquares(found.coef[None], intervals, name, found.r2)


def _solve(
    data: Data,
    intercept: bool,
    aliased: NDArray[np.bool_],
    grouping: Grouping,
    frequency: bool,
) -> _Solution:
    width = int((~aliased).sum())
    triangle: Any = np.empty((0, width + 1))
    for _, block in _blocks(data, intercept, aliased):
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    inverse = np.linalg.inv(triangle[:width, :width])
    estimate = inverse @ triangle[:width, width]
    # Squares are taken in these units, so that they neither overflow nor underflow.
    size = np.abs(triangle[:, width]).max() or 1.0
    units = np.abs(inverse).max(axis=1)
    scaled = inverse / units[:, None]

    weights = data.weights
    groupings, strata = list(grouping.clusters), None
    if not groupings and (grouping.lags or grouping.strata is not None):
        groupings = [np.arange(len(data.y))]
    if grouping.strata is not None:
        strata = np.zeros(groupings[0].max() + 1, np.int64)
        strata[groupings[0]] = grouping.strata
    if len(groupings) == 2:
        pairs = groupings[0] * (groupings[1].max() + 1) + groupings[1]
        groupings.append(np.unique(pairs, return_inverse=True)[1])
    sums = [np.zeros((codes.max() + 1, width)) for codes in groupings]
    squares = np.zeros(width)
    for rows, block in _blocks(data, intercept, aliased):
        x, y = block[:, :width], block[:, width]
        influence = (x @ inverse * ((y - x @ estimate) / size)[:, None]) @ scaled.T
        for total, codes in zip(sums, groupings, strict=True):
            np.add.at(total, codes[rows], influence)
        if frequency and weights is not None:
            influence /= np.sqrt(np.where(weights[rows] > 0, weights[rows], 1.0))[:, None]
        squares += np.square(influence).sum(axis=0)

    if groupings:
        one, *more = (np.diag(meat(total, strata, grouping.lags or 0)) for total in sums)
        squares = one + more[0] - more[1] if more else one
    coef, spread = np.full((2, len(aliased)), np.nan)
    coef[~aliased] = estimate
    spread[~aliased] = np.sqrt(np.where(squares >= 0, squares, np.nan)) * units * size
    # The last column of the triangle splits the sum of the squares of y among the columns.
    shares = np.square(triangle[:, width] / size)
    total = shares[intercept:].sum()
    return _Solution(coef, spread, float(1 - shares[width:].sum() / total) if total else np.nan)


def _blocks(
    data: Data, intercept: bool, aliased: NDArray[np.bool_]
) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Yield runs of the rows of [X y], times the root of their weights."""
    columns: list[Any] = [np.broadcast_to(1.0, len(data.y))] * intercept
    columns += columns_of(data.x)
    columns = [*(c for c, dropped in zip(columns, aliased, strict=True) if not dropped), data.y]
    step = max(_BLOCK_VALUES // len(columns), 4 * len(columns))
    for start in range(0, len(data.y), step):
        rows = slice(start, start + step)
        block = np.array([column[rows] for column in columns], dtype=np.float64)
        if data.weights is not None:
            block *= np.sqrt(data.weights[rows], dtype=np.float64)
        yield rows, block.T
