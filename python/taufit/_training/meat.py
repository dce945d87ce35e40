"""The variance of a sum of scores, which is the meat of any estimator's sandwich.

The scores have a row for each cluster, or for each row of the data if there are no clusters. They
are an array, or a sparse matrix if X is one.
"""

from typing import Any

import numpy as np

from taufit._base.stepwise import eigen_root, eigh, product
from taufit._base.types import Floats, Integers

# Andrews's constant for Bartlett's weights, and his cap on the autocorrelation.
_BARTLETT, _MOST_CORRELATED = 1.1447, 0.97
# From this share of non-zeros, BLAS multiplies a dense copy faster than SciPy does the matrix.
DENSE_SHARE = 0.03


def meat(scores: Any, strata: Integers | None = None, lags: int = 0) -> Floats:
    """Return the variance of the sum of the rows of ``scores``.

    They are independent, or drawn within ``strata``, or a series that is correlated up to ``lags``.
    """
    if not isinstance(scores, np.ndarray):
        return _sparse_meat(scores, strata, lags)
    if strata is not None:
        sizes = np.bincount(strata)[strata, None]
        totals = np.column_stack([np.bincount(strata, column) for column in scores.T])[strata]
        # A stratum of one has no mean of its own, so it is measured from that of all, which is 0.
        centred = (scores - totals / sizes) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
        scores = np.where(sizes > 1, centred, scores)
    if lags:
        # Two rows share a run of lags + 1 as often as Bartlett's weight says.
        running = np.cumsum(np.pad(scores, [(lags + 1, lags), (0, 0)]), axis=0)
        scores = (running[lags + 1 :] - running[: -lags - 1]) / np.sqrt(lags + 1)
    return product(scores.T, scores)


def _sparse_meat(scores: Any, strata: Integers | None, lags: int) -> Floats:
    """Return the same without centring the scores, which would fill them in."""
    from scipy.sparse import csr_array, diags_array  # type: ignore[import-untyped]

    count = scores.shape[0]
    if strata is not None:
        sizes = np.bincount(strata)[strata]
        scores = diags_array(np.sqrt(sizes / np.maximum(sizes - 1, 1))) @ scores
        totals = csr_array(((sizes > 1) / np.sqrt(sizes), (strata, np.arange(count)))) @ scores
        return _crossed(scores, scores) - _crossed(totals, totals)
    if lags:
        runs = diags_array([1.0] * (lags + 1), offsets=range(-lags, 1), shape=(count + lags, count))
        scores = runs.tocsr() @ scores / np.sqrt(lags + 1)
    return _crossed(scores, scores)


def _crossed(left: Any, right: Any) -> Floats:
    """Return ``left' right`` for two arrays, or two sparse matrices."""
    if isinstance(left, np.ndarray):
        return product(left.T, right)
    if left.nnz > DENSE_SHARE * left.shape[0] * left.shape[1]:
        return product(left.toarray().T, right.toarray())
    return np.asarray((left.T @ right).toarray())


def automatic_lags(scores: Any) -> int:
    """Return Andrews's lags for the combination of the scores that is most autocorrelated."""
    count, root = scores.shape[0], eigen_root(meat(scores))
    squares = (root**2).sum(axis=0)
    whitening = root / np.where(squares > 0, squares, 1.0)
    lagged = whitening.T @ _crossed(scores[1:], scores[:-1]) @ whitening
    rho = np.clip(eigh(lagged + lagged.T)[0][-1] / 2, 0, _MOST_CORRELATED)
    lags = _BARTLETT * np.cbrt(count * (2 * rho / (1 - rho**2)) ** 2)
    return min(int(lags), count - 1)
