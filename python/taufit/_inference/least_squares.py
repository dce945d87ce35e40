"""Least squares on a fit's rows, as the line of comparison in plots."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.types import Integers
from taufit._inference.bands import critical_value
from taufit._inference.estimate import Errors
from taufit._input.data import Data
from taufit._input.finite import columns_of
from taufit._model.model import Model
from taufit._report.paths import Comparison
from taufit._training.base import Training

# Rows are made dense a block at a time, of about this many values.
_BLOCK_VALUES = 1 << 18


def comparison(
    model: Model, training: Training, errors: Errors, clusters: tuple[Integers, ...]
) -> Comparison:
    """Return the least-squares line and its interval, with a summary's weights and clusters."""
    data, factor = training.for_least_squares(clusters)
    frequency = errors.weights == "frequency"
    coef, error = least_squares(
        data, model.schema.intercept, model.aliased_mask, clusters, frequency
    )
    half = critical_value(errors.confidence, errors.df) * factor * error
    return Comparison(f"Least squares, {100 * errors.confidence:g}% interval", coef, half)


def least_squares(
    data: Data,
    intercept: bool,
    aliased: NDArray[np.bool_],
    clusters: Sequence[NDArray[np.int64]] = (),
    frequency: bool = False,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the weighted coefficients and their robust errors; NaN where they are aliased.

    The errors are HC1, or CR1 for one or two sets of cluster codes.
    """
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
    groupings = list(clusters)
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

    count = len(data.y) if weights is None else (np.sum if frequency else np.count_nonzero)(weights)
    variance = squares * count
    if groupings:
        used = slice(None) if weights is None else weights > 0
        fewest = min(len(np.unique(codes[used])) for codes in clusters)
        one, *more = (np.square(total).sum(axis=0) for total in sums)
        variance = one + more[0] - more[1] if more else one
        variance = variance * (count - 1) * (fewest / (fewest - 1) if fewest > 1 else np.nan)
    coef, error = np.full((2, len(aliased)), np.nan)
    coef[~aliased] = estimate
    if count > width:
        variance = np.where(variance >= 0, variance, np.nan) / (count - width)
        error[~aliased] = np.sqrt(variance) * units * size
    return coef, error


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
