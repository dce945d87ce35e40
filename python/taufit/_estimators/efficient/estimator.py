"""Efficient quantile regression: each row is weighted by an estimate of its density."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from taufit._base.arguments import as_levels, as_threads
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.types import Floats
from taufit._estimators.efficient.spread import estimate_spread
from taufit._estimators.linear.solve import solve_plain
from taufit._fit.exact import QuantileFit
from taufit._fit.given import Given, read
from taufit._input.alignment import add_aligned
from taufit._input.data import Table
from taufit._training.exact import Dense


class _Equalised(Dense):
    """Rows whose weights include one over their ``spread``."""

    equalised = True
    spread: Floats

    def given_weights(self, what: str) -> Floats:
        """Return the weights without the spread; see `Training`."""
        return np.asarray(self.spread * np.asarray(self.rows(what).weights))


@public
class EfficientFit(QuantileFit):
    """A `QuantileFit` with estimated weights, as `efficient_quantile_regression` returns it.

    Its loss, dual, goodness of fit, standard errors and bootstrap are those of the weighted fit.
    With ``se="ker"``, the kernel is uniform.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.efficient_quantile_regression(engel.data, engel.target)
    >>> bool(fit.spread[engel.data.argmax()] > 3 * fit.spread[engel.data.argmin()])
    True
    """

    @property
    def spread(self) -> Floats:
        """Each row's estimated spread relative to the median, of shape (n,)."""
        if not isinstance(self._training, _Equalised):
            self._training.refuse("fit.spread")
        return read_only(self._training.spread.view())

    @property
    def weights(self) -> Floats:
        """The weights of the fit, of shape (n,): any that were given, over `spread`."""
        return read_only(np.asarray(self._training.solved("fit.weights").data.weights).view())


def efficient_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    spread_by: Any = None,
    between: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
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
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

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
    given = read(X, y, data, context, weights, fit_intercept)
    z = None if spread_by is None else _as_columns(spread_by, given)
    spread = estimate_spread(given.data, z, pair, count)
    rows = given.data.with_weights(
        (1 if given.data.weights is None else given.data.weights) / spread
    )
    plain, solution = solve_plain(given._replace(data=rows), tau, "auto", count, None, progress)
    model = plain.model._replace(title="Efficient quantile regression")
    training = _Equalised(model, rows, given.source, count, plain.proof)
    training.spread = spread
    return EfficientFit(model, training, solution)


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
    z, source = Table(spread_by, "spread_by"), given.source
    rows = source.frame.rows if source else len(given.data.y)
    if z.rows != rows:
        raise ValueError(f"spread_by has {z.rows} rows, but the data has {rows}")
    if source is None:
        add_aligned(given.data, {"spread_by": spread_by})
        return z
    source.frame.require_index(spread_by, "spread_by")
    if source.rows is not None:
        values, z.rows = z.values, len(given.data.y)
        z.values = (
            [v[source.rows] for v in values] if isinstance(values, list) else values[source.rows]
        )
    return z
