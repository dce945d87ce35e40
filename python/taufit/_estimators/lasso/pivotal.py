"""Belloni and Chernozhukov's penalty for the lasso."""

from collections.abc import Callable
from typing import Any

import numpy as np

from taufit._base.arguments import as_count, as_flag, as_level, as_positive, as_seed
from taufit._base.memory import allocate
from taufit._base.types import Floats
from taufit._estimators.linear.terms import total_weight
from taufit._input.data import Data, Table, require_same_index
from taufit._input.sparse import SparseTable, as_design
from taufit._sample.loss import mean_losses

# The random signs, and a run of standardised columns, are made this many numbers at a time.
_CHUNK = 1 << 22
# From draws x rows of signs to draws x columns of standardised scores.
_Scores = Callable[[Any], Any]


def pivotal_penalty(
    X: Any,
    tau: float = 0.5,
    *,
    weights: Any = None,
    fit_intercept: bool = True,
    level: float = 0.9,
    multiplier: float = 1.1,
    draws: int = 1000,
    seed: "int | np.random.Generator | None" = 0,
) -> Floats:
    """Return Belloni and Chernozhukov's ``l1`` for each column. It does not depend on y.

    At the true coefficients the score of column j is ``sum(w * x_j * (tau - (U <= tau)))``, with U
    uniform whatever the noise. The penalty is the ``level`` quantile of the largest such score,
    each over its column's standard deviation, and so keeps useless columns out with about that
    probability.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p)
        The covariates of the fit.
    tau : float, default 0.5
        The level, strictly between 0 and 1.
    weights : array-like of shape (n,), optional
        Those of the fit. Each row is one observation.
    fit_intercept : bool, default True
        Whether the fit has an intercept. Columns are then centred.
    level : float, default 0.9
        The probability with which the largest score stays below the penalty.
    multiplier : float, default 1.1
        The factor on the quantile.
    draws : int, default 1000
        The number of simulated scores.
    seed : int or numpy.random.Generator, default 0
        Seeds the simulation.

    Returns
    -------
    ndarray of shape (p,)
        Proportional to each column's standard deviation, so that the fit does not depend on units.

    Examples
    --------
    >>> import numpy as np
    >>> import taufit as tf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 1000))
    >>> y = 2 * X[:, 3] - 2 * X[:, 7] + rng.standard_normal(200)
    >>> fit = tf.quantile_regression(X, y, l1=tf.pivotal_penalty(X))
    >>> np.flatnonzero(fit.coef[1:]).tolist()
    [3, 7]
    """
    x, tau, level = as_design(X, "X"), as_level(tau, "tau"), as_level(level, "level")
    centred, factor = as_flag(fit_intercept, "fit_intercept"), as_positive(multiplier, "multiplier")
    count, rng = as_count(draws, "draws", 1), np.random.default_rng(as_seed(seed))
    data = Data(x, np.broadcast_to(0.0, x.rows), weights)
    require_same_index({"X": X, "weights": weights})
    if not x.columns:
        return np.empty(0)
    if isinstance(x, SparseTable):
        x.require_finite()
    else:
        # This pass names any bad value.
        mean_losses(data, [tau] * x.columns)
    shares = np.ones(x.rows) if data.weights is None else data.weights.astype(np.float64)
    standardised = _standardised_sparse if isinstance(x, SparseTable) else _standardised
    scores, spreads = standardised(x, shares / total_weight(data), centred)

    largest = allocate((count,), "the draws")
    step = max(1, _CHUNK // max(x.rows, x.columns))
    for first in range(0, count, step):
        below = rng.random((min(step, count - first), x.rows), dtype=np.float32) < tau
        largest[first : first + step] = np.abs(scores(np.float32(tau) - below)).max(axis=1)
    # Any positive penalty keeps a constant column at 0, and 0 would leave it aliased.
    return np.asarray(factor * np.quantile(largest, level) * np.where(spreads > 0, spreads, 1.0))


def _standardised(x: Table, shares: Floats, centred: bool) -> tuple[_Scores, Floats]:
    """Return the scores, in which each row counts by its share, and the columns' spreads."""
    scores = allocate((x.columns, x.rows), "X, standardised", np.float32)
    spreads, step = np.empty(x.columns), max(1, _CHUNK // x.rows)
    columns = x.values if isinstance(x.values, list) else x.values.T
    for first in range(0, x.columns, step):
        part = np.array(columns[first : first + step], dtype=np.float64)
        if centred:
            part -= part[:, shares.argmax(), None].copy()
            part -= (part @ shares)[:, None]
        part[:, shares == 0] = 0.0
        sizes = np.abs(part).max(axis=1)
        part /= np.where(sizes > 0, sizes, 1.0)[:, None]
        roots = np.sqrt(np.square(part) @ shares)
        spreads[first : first + step] = sizes * roots
        scores[first : first + step] = part * shares / np.where(roots > 0, roots, 1.0)[:, None]
    return lambda signs: signs @ scores.T, spreads


def _standardised_sparse(x: Any, shares: Floats, centred: bool) -> tuple[_Scores, Floats]:
    """Return the same without filling in the zeros: the means are taken from the products."""
    matrix = x.values.tocsc()
    counts, own = np.diff(matrix.indptr), shares[matrix.indices]
    columns = np.repeat(np.arange(x.columns), counts)

    def sums(values: Any) -> Floats:
        return np.asarray(np.bincount(columns, values, x.columns), np.float64)

    # A column without zeros may be far from 0 for its spread, so it loses one of its values first.
    full = sums(own > 0) == np.count_nonzero(shares)
    offsets = x.values[[shares.argmax()]].toarray()[0] * (full & centred)
    matrix.data = (matrix.data - offsets[columns]) * (own > 0)
    sizes = abs(matrix).max(axis=0).toarray().ravel()
    values = matrix.data / np.where(sizes > 0, sizes, 1.0)[columns]
    means, absent = sums(own * values) * centred, np.maximum(1 - sums(own), 0) * ~full
    roots = np.sqrt(sums(own * np.square(values - means[columns])) + absent * np.square(means))
    divisors = np.where(roots > 0, roots, 1.0)
    matrix.data = own * values / divisors[columns]
    return lambda signs: signs @ matrix - np.outer(signs @ shares, means / divisors), sizes * roots
