"""The half-widths of intervals, of bands over all levels, and around predictions."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats
from taufit._input.data import Table

# Enough to find the critical value to about 0.5%.
_SIMULATIONS = 20_000


def critical_value(level: float, df: int) -> float:
    """Return the half-width of a t interval, in standard errors."""
    # In older SciPy, `stdtrit` has only eight digits.
    inverse = import_module("scipy.special").betaincinv
    return float(np.sqrt(df * inverse(0.5, df / 2, level) / inverse(df / 2, 0.5, 1 - level)))


class LargestT:
    """The distribution of the largest of some correlated t statistics, by a fixed simulation."""

    def __init__(self, most: int, level: float, df: int) -> None:
        rng = np.random.default_rng(0)
        scale = np.sqrt(df / rng.chisquare(df, _SIMULATIONS))
        self._noise = rng.standard_normal((most, _SIMULATIONS)) * scale
        self._level, self._df = level, df

    def critical_value(self, root: Floats) -> float:
        """Return the half-width in standard errors, given a root of the estimates' covariance."""
        pointwise, count = critical_value(self._level, self._df), len(root)
        if count < 2:
            return pointwise
        correlated = unit_rows(root)[0]
        # The symmetric root, unlike others, moves little when the correlations do.
        left, values, _ = np.linalg.svd(correlated, full_matrices=False)
        largest = np.abs(left * values @ left.T @ self._noise[:count]).max(axis=0)
        bonferroni = critical_value(1 - (1 - self._level) / count, self._df)
        return float(np.clip(np.quantile(largest, self._level), pointwise, bonferroni))


def prediction_errors(
    x: Table, roots: Floats, withheld: NDArray[np.bool_], intercept: bool, threads: int | None
) -> Floats:
    """Return rows x levels standard errors; NaN where a row uses a ``withheld`` coefficient."""
    count, width, depth = roots.shape

    def lengths(triangles: Floats) -> Floats:
        out = allocate((x.rows, count), "the intervals")
        _core.prediction_errors(x.dense().values, triangles, intercept, out, threads)
        return out

    # The reversed QR of a root's reversed transpose is an upper triangular root.
    padded = np.pad(roots, [(0, 0), (0, 0), (0, max(width - depth, 0))])
    factors = np.asarray(np.linalg.qr(padded[:, ::-1].swapaxes(1, 2), mode="r"))
    triangles = factors.swapaxes(1, 2)[:, ::-1, ::-1]
    # The core squares the terms, which with an intercept are of the size of the first.
    unit = np.abs(triangles[:, 0]).max() or 1.0
    errors = lengths(triangles / unit)
    errors *= unit
    if withheld.any():
        errors[lengths(withheld[:, :, None] * np.eye(width)) > 0] = np.nan
    return errors
