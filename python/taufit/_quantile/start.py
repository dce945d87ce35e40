"""The ``start`` of a fit, as coefficients for each level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._input.alignment import by_name
from taufit._input.arrays import as_array, as_numbers, place
from taufit._input.data import Table, bad_value, column_names
from taufit._quantile.result import QuantileFit


def as_start(start: Any, x: Table, levels: list[float], intercept: bool) -> NDArray[np.float64]:
    """Return finite coefficients, levels x coefficients, from an earlier fit or from numbers."""
    if isinstance(start, QuantileFit):
        return _from_fit(start, x, levels, intercept)
    if type(start) is not np.ndarray:
        names = ["Intercept"] * intercept + column_names(x.names, x.columns)
        start = by_name(start, "start", names, levels)
    given = as_numbers(as_array(start, "start"), "start")
    shape = (len(levels), intercept + x.columns)
    if given.shape not in (shape, shape[1:]):
        raise ValueError(
            f"start must be an earlier fit, or coefficients of shape {shape[1:]} or {shape}"
            f"{' with the intercept first' * intercept}, but has shape {given.shape}"
        )
    if not (finite := np.isfinite(given)).all():
        index = tuple(np.argwhere(~finite)[0])
        raise bad_value("start", place(index), given[index])
    coef = np.empty(shape)
    coef[:] = given
    return coef


def _from_fit(
    fit: QuantileFit, x: Table, levels: list[float], intercept: bool
) -> NDArray[np.float64]:
    if fit._intercept != intercept:
        raise ValueError(
            f"start was fitted with fit_intercept={fit._intercept}, but here it is {intercept}"
        )
    try:
        x.require_columns(fit._columns, fit._column_names)
    except ValueError as error:
        raise ValueError(f"start is a fit of other columns: {error}") from None
    if fit._levels == levels:
        return fit._coef
    order = np.argsort(fit._levels)
    rising = np.array(fit._levels)[order]
    nearest = np.searchsorted((rising[:-1] + rising[1:]) / 2, levels)
    return fit._coef[order[nearest]]
