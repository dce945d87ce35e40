"""Quantile regression on a window that moves along a series, and its forecasts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from taufit._base.arguments import as_flag, as_levels, as_threads
from taufit._base.options import Options
from taufit._base.types import Integers
from taufit._estimators.linear.request import as_structure
from taufit._estimators.linear.terms import terms_for_unit_weight
from taufit._estimators.rolling.result import Backtest, RollingFit
from taufit._estimators.rolling.rows import read_rows
from taufit._estimators.rolling.solve import Series, solve
from taufit._estimators.rolling.windows import as_schedule, plan
from taufit._fit.given import read, warn_of_aliased
from taufit._model.prediction import predict_by_group
from taufit._sample.forecasts import drops_missing


def rolling_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    window: int | None = None,
    min_rows: int | None = None,
    step: int = 1,
    horizon: int = 1,
    on: Any = None,
    by: Any = None,
    data: Any = None,
    weights: Any = None,
    missing: str = "raise",
    fit_intercept: bool = True,
    l1: Any = 0.0,
    bounds: Any = None,
    constraints: Any = None,
    rearrange: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> RollingFit:
    """Forecast each row's quantiles from an exact fit to the rows before it.

    Row t is forecast from the rows ``t - horizon - window + 1`` to ``t - horizon``, and from its
    own X. Each window has the loss that `quantile_regression` gives it alone, and starts from the
    basis of the one before.

    Parameters
    ----------
    X : array-like or data frame of shape (n, p) or (n,), or str
        The covariates, without a column of ones. Or a formula, as in `rq`, with its data frame as
        the second argument. A term that would learn from later rows, as ``scale(x)`` does, is
        refused.
    y : array-like of shape (n,)
        The response.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    window : int, optional
        The number of rows in a window. By default the window expands, and has all earlier rows.
    min_rows : int, optional
        The fewest complete rows that a window needs. By default a rolling window must have its
        full length, and any window needs as many complete rows as coefficients.
    step : int, default 1
        Refit at every this many rows. The rows between use the last fit.
    horizon : int, default 1
        How many rows ahead the forecasts are. X must hold only what is known that long before.
    on : array-like of shape (n,) or str, optional
        Each row's time, as dates or numbers. By default the rows are in the order of time.
    by : str, list of str or array-like, optional
        Keys that tell several series apart. Each has its own windows, which count its own rows.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    weights : array-like of shape (n,) or str, optional
        Non-negative weights.
    missing : {"raise", "drop"}, default "raise"
        With "drop", a row with a NaN keeps its place in time but is in no fit. It is still forecast
        if it has its X, as tomorrow's row does. A formula always reads its rows so.
    fit_intercept, l1, bounds, constraints, threads, progress, context
        As in `quantile_regression`.
    rearrange : bool, default True
        Whether to sort each row's forecasts so that they rise with the level.

    Returns
    -------
    RollingFit

    Raises
    ------
    ValueError, TypeError
        For bad input, or if no window has enough rows.

    Warns
    -----
    CollinearityWarning
        Once, if any window has collinear columns. Their coefficients are 0 there.

    Examples
    --------
    >>> import taufit as tf
    >>> fit = tf.rolling_quantile_regression([1, 2, 3, 4, 5], [2, 4, 6, 9, 12], window=2)
    >>> fit.forecast.round(6)
    array([nan, nan,  6.,  8., 12.])
    >>> fit.coef[-1].round(6), fit.predict([6]).round(6)
    (array([-3.,  3.]), array([15.]))
    """
    (levels, single), count = as_levels(tau), as_threads(threads)
    schedule, rising = as_schedule(window, min_rows, step, horizon), as_flag(rearrange, "rearrange")
    structure = as_structure(None, l1, bounds, constraints, False)
    drop = drops_missing(missing) or isinstance(X, str)
    reserved = [on, *(by if isinstance(by, (list, tuple)) else [by])]
    given = read(X, y, data, context, weights, fit_intercept, reserved=reserved, forecasting=True)
    schema, rows = given.schema, read_rows(given, on, by, [X, y, data], drop)
    terms = terms_for_unit_weight(structure, given.data.x, schema.intercept)

    penalised = 0 if terms is None or terms.penalties is None else np.count_nonzero(terms.penalties)
    free = max(len(schema.names) - int(penalised), 1)
    windows = plan(schedule, rows.groups[rows.order], rows.usable[rows.order], free)
    if not len(windows.starts):
        longest = np.bincount(rows.groups[rows.usable], minlength=1).max()
        raise ValueError(
            f"no window has enough rows: each needs {schedule.needs(free):,}, and the longest "
            f"series has {longest:,} complete row(s)"
        )
    series = Series(*rows.to_fit(), windows.starts, windows.ends)
    fits = solve(series, Options(levels, schema.intercept, count), terms, progress)
    if fits.aliased.any():
        where = f" in {fits.aliased.any(axis=1).sum():,} of {len(fits.aliased):,} windows"
        warn_of_aliased(schema, np.flatnonzero(fits.aliased.any(axis=0)).tolist(), where)

    of_row: Integers = np.full(len(rows.groups), -1)
    of_row[rows.order] = windows.of_row
    lines = fits.coef, schema.intercept, levels
    forecast = predict_by_group(rows.to_forecast(), of_row, *lines, rising, count)
    used = int(rows.usable.sum())
    backtest = Backtest(
        tau=levels[0] if single else levels,
        schedule=schedule,
        fits=fits,
        of_row=of_row,
        latest=windows.latest,
        forecast=forecast,
        times=rows.times,
        keys=rows.keys,
        groups=rows.groups,
    )
    return RollingFit(
        schema._replace(rows=used, incomplete_rows=len(of_row) - used), backtest, count
    )
