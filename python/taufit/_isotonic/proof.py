"""The blocks of a monotone fit, and the dual that proves it optimal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.public import public
from taufit._base.types import Floats, Integers
from taufit._isotonic.model import Model
from taufit._isotonic.series import Series


@public
class IsotonicResult(NamedTuple):
    """What ``isotonic_regression(..., full_output=True)`` returns.

    Attributes
    ----------
    fitted : ndarray of shape (n,)
        The fitted values, in the order of the rows. SciPy calls them ``x``.
    blocks : ndarray of shape (B + 1,)
        Where each block of equal values starts, and then n, as in SciPy. They are positions in
        ``order``: block j has the rows ``order[blocks[j]:blocks[j + 1]]``.
    weights : ndarray of shape (B,)
        The total weight of each block.
    order : ndarray of shape (n,)
        The rows by group and then by x. Without either, it is 0, 1, 2 and so on.
    loss : float
        The sum that was minimised; for maximum loss, the largest weighted error.
    dual : ndarray of shape (n,)
        The proof: a slope d of each row's loss at its residual, in the order of the rows. For a
        rising fit, the running sum of d along ``order`` is never negative after the last row of an
        x, and is zero at the end of each block, so no allowed change lowers the loss. For a
        falling fit it is never positive. A block at ``y_min`` or ``y_max`` may press on its bound.

    Examples
    --------
    >>> import taufit as tf
    >>> result = tf.isotonic_regression([1, 3, 2, 4], full_output=True)
    >>> result.blocks, result.weights
    (array([0, 1, 3, 4]), array([1., 2., 1.]))
    >>> result.dual.cumsum()
    array([0., 1., 0., 0.])
    """

    fitted: Floats
    blocks: Integers
    weights: Floats
    order: Integers
    loss: float
    dual: Floats


class Rows(NamedTuple):
    """A fit's rows in order, with the signs changed if need be so that it rises."""

    residuals: Floats
    weights: Floats
    blocks: Integers
    # Which blocks lie on the lower bound, and which on the upper.
    floored: NDArray[np.bool_]
    capped: NDArray[np.bool_]


def proved(series: Series, model: Model, threads: int | None) -> IsotonicResult:
    """Fit one series, or one for each group, and return it with its blocks and its proof."""
    if not series.is_column:
        raise ValueError(
            f"full_output needs one series, but y has shape {series.y.shape}; "
            "pass a column with groups= for several"
        )
    shape, loss, tau, y_min, y_max = model
    fitted = series.fit(model, threads).ravel()
    keys = [key.ravel() for key in (series.x, series.codes) if key is not None]
    order = np.lexsort(keys) if keys else np.arange(len(fitted))
    along: Any = order if keys else slice(None)
    values, sign = fitted[along], 1.0 if shape == "increasing" else -1.0
    weights = np.ones(len(order)) if series.weights is None else series.weights.ravel()[along]

    starts = np.ones(len(order) + 1, dtype=bool)
    starts[1:-1] = values[1:] != values[:-1]
    if series.codes is not None:
        starts[1:-1] |= np.diff(series.codes[order]) != 0
    blocks = np.flatnonzero(starts)
    levels = values[blocks[:-1]]
    floored, capped = (levels == y_min, levels == y_max)[:: int(sign)]
    residuals = sign * (series.y.ravel()[along] - values)
    rows = Rows(residuals, weights.astype(np.float64, copy=False), blocks, floored, capped)
    if loss == "squared":
        slopes = 2 * rows.weights * residuals
        value = float(slopes @ residuals) / 2
    elif loss == "quantile":
        slopes = _quantile_slopes(rows, tau if sign > 0 else 1 - tau)
        value = float(slopes @ residuals)
    else:
        x = order if series.x is None else series.x.ravel()[along]
        slopes = _maximum_slopes(rows, x)
        value = float(np.abs(rows.weights * residuals).max())
    dual = np.empty(len(order))
    dual[along] = sign * slopes
    totals = np.add.reduceat(rows.weights, blocks[:-1])
    return IsotonicResult(fitted, blocks, totals, order, value, dual)


def _quantile_slopes(rows: Rows, tau: float) -> Floats:
    """Give the rows on the fit their least slopes. Raise the earliest until a block sums to 0."""
    slopes: Floats = rows.weights * np.where(rows.residuals > 0, tau, tau - 1)
    missing = -np.add.reduceat(slopes, rows.blocks[:-1])
    # A bound takes up the rest of a block's sum, so there each row is best at one end of its range.
    missing[rows.floored], missing[rows.capped] = 0.0, np.inf
    free = np.flatnonzero(rows.residuals == 0)
    block, room = np.searchsorted(rows.blocks, free, "right") - 1, rows.weights[free]
    before = np.cumsum(room) - room
    before -= before[np.searchsorted(block, block)]
    slopes[free] += np.clip(missing[block] - before, 0, room)
    return slopes


def _maximum_slopes(rows: Rows, x: Any) -> Floats:
    """Return slopes on the two rows, or the one row and a bound, that force the largest error."""
    errors, slopes = rows.weights * rows.residuals, np.zeros(len(x))
    block = np.repeat(np.arange(len(rows.capped)), np.diff(rows.blocks))
    # Within a block, rows of equal x come with those above the fit first.
    order = np.lexsort([-errors, x, block])
    position = np.arange(len(x))
    # Ranks, raised by block, make one running maximum serve every block.
    by_error = np.lexsort([errors[order], block])
    rank = np.empty_like(position)
    rank[by_error] = position
    above = order[by_error[np.maximum.accumulate(rank)]]
    paired = np.minimum(errors[above], -errors[order])
    bounded = np.maximum(errors * rows.capped[block], -errors * rows.floored[block])
    if max(paired.max(), bounded.max()) <= 0:
        return slopes
    if bounded.max() >= paired.max():
        row = bounded.argmax()
        slopes[row] = rows.weights[row] * np.sign(errors[row])
    else:
        pair = [above[paired.argmax()], order[paired.argmax()]]
        slopes[pair] = np.array([1, -1]) / (1 / rows.weights[pair]).sum()
    return slopes
