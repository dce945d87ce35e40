"""The half-widths of intervals, of bands over all levels, and around predictions."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.stepwise import lengths, unit_rows
from taufit._base.types import Floats
from taufit._inference.estimate import Errors
from taufit._input.data import Table
from taufit._model.model import Model

# Enough to find the critical value to about 0.5%.
_SIMULATIONS = 20_000
# With this many degrees of freedom, t is normal.
_NORMAL = 10**9
# The critical values of many rows are interpolated between this many.
_KNOTS = 256


def critical_value(level: Any, df: Any) -> Any:
    """Return the half-width of a t interval, in standard errors. Arrays give an array."""
    # In older SciPy, `stdtrit` has only eight digits.
    inverse = import_module("scipy.special").betaincinv
    return np.sqrt(df * inverse(0.5, df / 2, level) / inverse(df / 2, 0.5, 1 - level))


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
            return float(pointwise)
        correlated = unit_rows(root)[0]
        # The symmetric root, unlike others, moves little when the correlations do.
        left, values, _ = np.linalg.svd(correlated, full_matrices=False)
        largest = np.abs(left * values @ left.T @ self._noise[:count]).max(axis=0)
        bonferroni = critical_value(1 - (1 - self._level) / count, self._df)
        return float(np.clip(np.quantile(largest, self._level), pointwise, bonferroni))


def uniform_critical_values(errors: Errors) -> Floats:
    """Return the half-widths in standard errors, as levels x p, of a band for each coefficient."""
    findings, df = errors.findings, errors.coefficient_df
    # Noisy errors differ from level to level, so they cannot share the one scale of `LargestT`.
    noisy = errors.noise is not None or bool(errors.spreads)
    largest = LargestT(len(df), errors.confidence, _NORMAL if noisy else errors.df)
    critical = np.empty(df.shape)
    for j, missing in enumerate(findings.missing.T):
        root = errors.covariance.joint_root(findings.taus, [j])[~missing, 0]
        critical[:, j] = largest.critical_value(root)
    if not noisy:
        return critical
    pointwise = 2 * import_module("scipy.special").stdtr(_NORMAL, critical) - 1
    return np.asarray(critical_value(pointwise, df))


def prediction_half_widths(x: Table, errors: Errors, model: Model, threads: int | None) -> Floats:
    """Return the half-widths of the intervals for the quantiles at some rows, as rows x levels."""
    roots, missing, df = errors.covariance.roots, errors.findings.missing, errors.coefficient_df

    def spread(roots: Floats, withheld: NDArray[np.bool_]) -> Floats:
        return prediction_errors(x, roots, withheld, model.schema.intercept, threads)

    half = spread(roots, missing & ~model.aliased_mask)
    if errors.noise is None or missing.all():
        return np.asarray(half * critical_value(errors.confidence, df.flat[0]))
    # As in `Noise.of_each`, the root of 1 / df is a mean over the coefficients that a row uses.
    apart, nothing = lengths(roots)[..., None] * np.eye(df.shape[1]), np.zeros_like(missing)
    with np.errstate(invalid="ignore"):
        means = (spread(apart * df[..., None] ** -0.25, nothing) / spread(apart, nothing)) ** 2
    given = df[~missing] ** -0.5
    knots = np.linspace(given.min(), given.max(), _KNOTS)
    critical = np.interp(np.nan_to_num(means), knots, critical_value(errors.confidence, knots**-2))
    return np.asarray(half * critical)


def prediction_errors(
    x: Table, roots: Floats, withheld: NDArray[np.bool_], intercept: bool, threads: int | None
) -> Floats:
    """Return rows x levels standard errors; NaN where a row uses a ``withheld`` coefficient."""
    count, width, depth = roots.shape

    def along(triangles: Floats) -> Floats:
        out = allocate((x.rows, count), "the intervals")
        _core.prediction_errors(x.dense().values, triangles, intercept, out, threads)
        return out

    # The reversed QR of a root's reversed transpose is an upper triangular root.
    padded = np.pad(roots, [(0, 0), (0, 0), (0, max(width - depth, 0))])
    factors = np.asarray(np.linalg.qr(padded[:, ::-1].swapaxes(1, 2), mode="r"))
    triangles = factors.swapaxes(1, 2)[:, ::-1, ::-1]
    # The core squares the terms, which with an intercept are of the size of the first.
    unit = np.abs(triangles[:, 0]).max() or 1.0
    errors = along(triangles / unit)
    errors *= unit
    if withheld.any():
        errors[along(withheld[:, :, None] * np.eye(width)) > 0] = np.nan
    return errors
