"""Confidence intervals by inverting the rank-score test."""

from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.bands import critical_value
from taufit._input.arguments import as_flag, as_level
from taufit._progress import reporting

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit


def rank_intervals(
    fit: "QuantileFit", level: float, iid: bool, threads: object = None, progress: object = None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the lower bounds, upper bounds and p-values, each of shape (levels, coefficients).

    A bound is infinite if the test rejects no value on that side. The p-value is that of the same
    test at 0. All three are NaN for an aliased column. ``threads`` defaults to that of the fit.
    """
    special = import_module("scipy.special")
    level, iid = as_level(level, "level"), as_flag(iid, "iid")
    workers = fit._workers(threads)
    data, proof = fit._training_rows("summary")
    df = residual_df(fit)
    cutoff = critical_value(level, df)
    with reporting(progress, fit._coef.size, "coefficient") as report:
        table = _core.rank_intervals(
            proof, data.x.values, data.y, data.weights, cutoff, iid, workers, report
        )
    lower, upper, squares = table.reshape(3, *fit._coef.shape)
    return lower, upper, 2.0 * special.stdtr(df, -np.sqrt(squares))


def residual_df(fit: "QuantileFit") -> int:
    """Return the rows of positive weight less the free coefficients, or raise if none are left."""
    data, _ = fit._training_rows("summary")
    rows = len(data.y) if data.weights is None else int(np.count_nonzero(data.weights))
    free = fit._rank
    if rows <= free:
        raise ValueError(
            f"rank scores need more rows than coefficients, but the fit has {rows} row(s) of "
            f"positive weight and {free} coefficient(s)"
        )
    return rows - free
