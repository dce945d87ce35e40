"""Linear predictions at one or more levels."""

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.arguments import as_flag
from taufit._input.data import Table
from taufit._memory import allocate


def predict(
    x: Table,
    coef: NDArray[np.float64],
    intercept: bool,
    levels: list[float],
    rearrange: object,
    threads: int | None,
) -> NDArray[np.float64]:
    """Return rows x levels predictions from ``coef`` (levels x coefficients)."""
    order = None
    if as_flag(rearrange, "rearrange") and len(levels) > 1:
        order = sorted(range(len(levels)), key=levels.__getitem__)
    out = allocate((x.rows, len(levels)), "the predictions")
    try:
        _core.predict(x.values, coef, intercept, order, out, threads)
    except _core.BadValue as error:
        raise x.explain(error) from None
    return out
