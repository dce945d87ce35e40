"""Efficient quantile regression: from the arguments to the result."""

from typing import Any

from taufit._efficient.result import EfficientFit
from taufit._efficient.spread import estimate_spread
from taufit._input.alignment import add_aligned
from taufit._input.arguments import as_levels, as_threads
from taufit._input.data import Data, Table, require_same_index
from taufit._quantile.given import Given, read
from taufit._quantile.regression import solve


def efficient_quantile_regression(
    X: Any,
    y: Any,
    tau: Any = 0.5,
    *,
    weights: Any = None,
    fit_intercept: bool = True,
    spread_by: Any = None,
    between: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> EfficientFit:
    """Fit `quantile_regression` with each row weighted by an estimate of its density.

    Where the spread of ``y`` changes with ``X``, this estimates the same coefficients with less
    variance. The density is taken as one over the spread, which is fitted by a median regression
    of the absolute median-regression residuals. No spread counts as less than a tenth of the
    median one.

    Parameters
    ----------
    X, y : array-like or data frames
        As in `quantile_regression`. Or a formula and its data frame, as in `rq`.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1. They share the weights.
    weights : array-like of shape (n,), optional
        Sampling weights, which multiply the estimated ones. With a formula, a column's name will
        do.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    spread_by : array-like or data frame with n rows, optional
        The columns in which the spread is linear, if not those of X; such as ``abs(x)``.
    between : pair of float, optional
        Two levels. The spread is then the distance between the fits at them. A pair around
        ``tau`` gives the density there, for errors whose shape changes with X.
    threads, progress : optional
        As in `quantile_regression`.

    Returns
    -------
    EfficientFit
        A `QuantileFit` with ``spread`` and ``weights``. Its errors hold even if those are wrong.

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the first bad row or column.

    Warns
    -----
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> rng = np.random.default_rng(0)
    >>> x = rng.lognormal(size=5000)
    >>> y = 1 + 2 * x + (0.1 + x) * rng.normal(size=5000)
    >>> fit = tf.efficient_quantile_regression(x, y)
    >>> fit.coef.round(1)
    array([1. , 2.1])
    >>> bool(all(fit.summary().std_err < tf.quantile_regression(x, y).summary().std_err))
    True
    """
    as_levels(tau)
    count, pair = as_threads(threads), None if between is None else _as_pair(between)
    if pair and spread_by is not None:
        raise ValueError("give spread_by or between, not both")
    given = read(X, y, weights, fit_intercept)
    data = given.data
    z = None if spread_by is None else _as_columns(spread_by, given)
    if z is not None and given.design:
        require_same_index({"data": y, "spread_by": spread_by})
    elif z is not None:
        add_aligned(data, {"spread_by": spread_by})
    spread = estimate_spread(data, z, pair, count)
    weighted = Data(data.x, data.y, (1 if data.weights is None else data.weights) / spread)
    weighted.given_x, weighted.given_y = data.given_x, data.given_y
    weighted.arguments = data.arguments
    fit = solve(weighted, tau, given.intercept, "auto", count, progress=progress)
    given.attach(fit)
    return EfficientFit._of(fit, spread)


def _as_pair(between: object) -> list[float]:
    refusal = ValueError(f"between must be two rising levels in (0, 1), not {between!r}")
    try:
        pair = as_levels(between)[0]
    except (TypeError, ValueError):
        raise refusal from None
    if len(pair) != 2 or pair[0] >= pair[1]:
        raise refusal
    return pair


def _as_columns(spread_by: Any, given: Given) -> Table:
    """Return the rows of ``spread_by`` that are fitted."""
    z, source = Table(spread_by, "spread_by"), given.design and given.design.source
    rows = source.frame.rows if source else len(given.data.y)
    if z.rows != rows:
        raise ValueError(f"spread_by has {z.rows} rows, but the data has {rows}")
    if source and source.rows is not None:
        values, z.rows = z.values, len(given.data.y)
        z.values = (
            [v[source.rows] for v in values] if isinstance(values, list) else values[source.rows]
        )
    return z
