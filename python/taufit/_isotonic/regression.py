"""Monotone fits along a line, as arrays of fitted values."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag, as_threads
from taufit._isotonic.model import as_model
from taufit._isotonic.partial import regression_on_points
from taufit._isotonic.partial_input import holds_points
from taufit._isotonic.proof import IsotonicResult, proved
from taufit._isotonic.series import Series, fit_short

_DEFAULT_MODEL = as_model(True, "squared", None, None, None)


@overload
def isotonic_regression(
    y: Any,
    x: Any = None,
    *,
    weights: Any = None,
    increasing: Any = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    axis: int = -1,
    groups: Any = None,
    full_output: Literal[False] = False,
    threads: int | None = None,
) -> NDArray[np.float64]: ...
@overload
def isotonic_regression(
    y: Any,
    x: Any = None,
    *,
    weights: Any = None,
    increasing: Any = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    axis: int = -1,
    groups: Any = None,
    full_output: Literal[True],
    threads: int | None = None,
) -> IsotonicResult: ...
def isotonic_regression(
    y: Any,
    x: Any = None,
    *,
    weights: Any = None,
    increasing: Any = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    axis: int = -1,
    groups: Any = None,
    full_output: bool = False,
    threads: int | None = None,
) -> NDArray[np.float64] | IsotonicResult:
    """Return the monotone values that are closest to ``y``.

    Minimises ``sum(weights * loss(y - fitted))``, or ``max(weights * abs(y - fitted))``, subject to
    ``fitted[i] <= fitted[j]`` wherever ``x[i] <= x[j]``.

    Parameters
    ----------
    y : array-like
        The responses. With several dimensions, each series along ``axis`` is fitted on its own.
    x : array-like, optional
        One value for each position along ``axis``, or the shape of ``y``. It need not be sorted,
        and rows of equal x get one fitted value. By default, rows are in order already.
        For one series, shape (n, d) means points that are ordered in every coordinate.
    weights : array-like, optional
        Non-negative weights, shaped like ``x``. A row of zero weight takes the value of the level
        before it in x, or of the first level if none is before.
    increasing : bool, default True
        False makes the fit fall as x rises. For points, it may be a sequence: one a coordinate.
    loss : {"squared", "absolute", "quantile", "max"}, default "squared"
        Of equally good fits, absolute and quantile loss give the smallest. Maximum loss gives the
        mean of the smallest and the largest, kept within the responses that a row is compared with.
    tau : float, optional
        The level of the quantile loss, strictly between 0 and 1.
    y_min, y_max : float, optional
        Bounds on the fitted values.
    axis : int, default -1
        The axis of ``y`` that each series runs along.
    groups : array-like, optional
        A label for each position along ``axis``. Each group is fitted on its own.
    full_output : bool, default False
        Return the blocks of equal values, their weights, the loss and a dual that proves the fit
        optimal. It needs one series along one x, with or without groups.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    ndarray or IsotonicResult
        The fitted values, as float64 in the shape and order of ``y``; or the full output.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.isotonic_regression([1, 3, 2, 4])
    array([1. , 2.5, 2.5, 4. ])
    >>> tf.isotonic_regression([4, 1, 9, 2], x=[40, 10, 20, 30], loss="absolute")
    array([4., 1., 2., 2.])
    >>> tf.isotonic_regression([3, 9, 1, 7], groups=["a", "b", "a", "b"])
    array([2., 8., 2., 8.])
    """
    full_output = full_output is not False and as_flag(full_output, "full_output")
    if x is not None and holds_points(y, x):
        if full_output:
            raise ValueError("full_output needs one value of x for each response, not points")
        settings = (loss, tau, y_min, y_max)
        return regression_on_points(y, x, weights, increasing, settings, axis, groups, threads)
    plain = type(loss) is str and loss == "squared" and tau is y_min is y_max is None
    if plain and increasing is True:
        model = _DEFAULT_MODEL
    else:
        model = as_model(increasing, loss, tau, y_min, y_max)
    if threads is not None:
        threads = as_threads(threads)
    if full_output:
        return proved(Series(y, x, weights, groups, axis), model, threads)
    if groups is None and (fitted := fit_short(y, x, weights, axis, model, threads)) is not None:
        return fitted
    series = Series(y, x, weights, groups, axis)
    return series.fit(model, threads)
