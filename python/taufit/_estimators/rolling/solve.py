"""The exact fits of many windows of one series of rows."""

from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.types import Floats, Integers, Mask
from taufit._estimators.linear.terms import Terms


class Series(NamedTuple):
    """Complete rows of positive weight in the order of time, and the range of each window."""

    x: Floats
    y: Floats
    weights: Floats | None
    starts: Integers
    ends: Integers


class WindowFits(NamedTuple):
    """The fits of m windows, at k levels and with p coefficients."""

    # Of the shapes (m, k, p), (m, k) and (m, p).
    coef: Floats
    loss: Floats
    aliased: Mask


def solve(series: Series, options: Options, terms: Terms | None, progress: object) -> WindowFits:
    """Fit each window at each level."""
    m, k, p = len(series.starts), len(options.levels), options.intercept + series.x.shape[1]
    coef = allocate((m, k, p), "the coefficients of the windows")
    fits = WindowFits(coef, np.empty((m, k)), np.zeros((m, p), np.bool_))
    with reporting(progress, m * k, "fit") as options.report:
        _core.fit_windows(series, options, terms, fits)
    return fits
