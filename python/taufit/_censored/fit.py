"""Censored quantile regression, from arrays and from a formula."""

import warnings
from typing import Any

from taufit import _core
from taufit._censored.censoring import Options
from taufit._censored.result import CensoredFit
from taufit._input.arguments import as_flag, as_levels, as_threads
from taufit._progress import reporting
from taufit._quantile.given import read
from taufit._quantile.regression import collinearity_warning, require_columns


class IdentificationWarning(UserWarning):
    """The censoring hides the quantile at some levels. Their coefficients are NaN."""


def censored_quantile_regression(
    X: Any,
    y: Any,
    tau: Any = 0.5,
    *,
    event: Any = None,
    lower: Any = None,
    upper: Any = None,
    method: str = "auto",
    weights: Any = None,
    fit_intercept: bool = True,
    steps: int | None = None,
    bandwidth: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> CensoredFit:
    """Fit a linear model for the ``tau`` quantile of a response that is seen only in part.

    Either every row's limits are known, as with top-coded wages; or ``event`` says which rows
    were followed to the end, as with survival times.

    Parameters
    ----------
    X : array-like or data frame of shape (n, p) or (n,), or str
        The covariates, without a column of ones; with shape (n, 0), only an intercept is fitted.
        Or a formula, as in `rq`. Then ``event``, ``lower``, ``upper`` and ``weights`` may name
        columns, and rows with a missing value in them or in the formula's variables are left out.
    y : array-like of shape (n,), or data frame
        The response as it was seen, or the formula's data. Survival times are usually logarithms.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    event : array-like of shape (n,), optional
        1 or True where y is exact, and 0 or False where the response is only known to exceed y.
        Given x, the censoring must be independent of the response.
    lower, upper : float or array-like of shape (n,), optional
        Known limits; either or both. A y at its limit is censored, and one beyond it is an error.
        An infinite limit is none. With a formula, they are on the scale of its left side.
        A limit that misses a heap of rows at the end of y's range is an error too.
    method : {"auto", "powell", "three-step", "portnoy", "peng-huang", "wang-wang"}, default "auto"
        The first two estimators take limits, and the others ``event``. "auto" is "powell" or
        "portnoy". "portnoy" and "peng-huang" assume that all lower quantiles are linear too.
    weights : array-like of shape (n,), optional
        Non-negative weights.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    steps : int, default 100
        For "portnoy" and "peng-huang": the steps of their grid from 0 to 1.
    bandwidth : float, optional
        For "wang-wang": the kernel's half-width, in standard deviations of each column. By default
        a row's neighbours weigh as much as ``n ** (2 / 3)`` rows.
    threads, progress : optional
        As in `quantile_regression`.

    Returns
    -------
    CensoredFit

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the first bad row or column.

    Warns
    -----
    IdentificationWarning
        If the data does not identify some levels. Their coefficients are NaN.
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0.

    Examples
    --------
    >>> import taufit as tf
    >>> group, y = [0] * 5 + [1] * 5, [1, 2, 5, 5, 5, 2, 3, 5, 5, 5]
    >>> tf.censored_quantile_regression(group, y, 0.3, upper=5).coef
    array([2., 1.])
    >>> event = [1, 0, 1, 1, 1, 1, 1, 0, 1, 0]
    >>> tf.censored_quantile_regression(group, y, 0.3, event=event).coef
    array([ 5., -2.])
    >>> trial = {"days": y, "arm": list("aaaaabbbbb"), "died": event}
    >>> tf.censored_quantile_regression("days ~ arm", trial, 0.3, event="died").names
    ['Intercept', 'arm[T.b]']
    """
    levels, single = as_levels(tau)
    count, options = as_threads(threads), Options(event, lower, upper, method, steps, bandwidth)
    given = read(X, y, weights, fit_intercept, options.by_row())
    data, intercept = given.data, as_flag(given.intercept, "fit_intercept")
    if given.design is None:
        censoring = options.checked(data, {"X": X, "y": y, "weights": weights})
    else:
        censoring = options.of_frame(given.design.source).checked(data, {})
    if not intercept:
        require_columns(data.x)
    try:
        with reporting(progress, len(levels), "level") as report:
            solution = _core.fit_censored(
                data.x.values, data.y, data.weights, intercept, censoring, levels, count, report
            )
    except _core.BadValue as error:
        raise data.explain(error) from None
    fit = CensoredFit((data, censoring), levels, single, intercept, count, solution)
    given.attach(fit)
    if fit._aliased:
        warnings.warn(collinearity_warning(data.x, fit._aliased, intercept), stacklevel=2)
    for sentence in fit._unidentified():
        warnings.warn(f"{sentence} The coefficients are NaN", IdentificationWarning, stacklevel=2)
    return fit
