"""The ``start`` of a fit, as coefficients for each level."""

from typing import Any

import numpy as np

from taufit._base.types import Floats
from taufit._fit.exact import QuantileFit
from taufit._fit.linear import model_of
from taufit._input.alignment import by_name
from taufit._input.arrays import as_array, as_numbers, place
from taufit._input.data import Table, bad_value, column_names
from taufit._model.model import Model


def as_start(start: Any, x: Table, levels: list[float], intercept: bool) -> Floats:
    """Return finite coefficients, levels x coefficients, from an earlier fit or from numbers."""
    if isinstance(start, QuantileFit):
        return _from_model(model_of(start), x, levels, intercept)
    names = ["Intercept"] * intercept + column_names(x.names, x.columns)
    given = as_numbers(as_array(by_name(start, "start", names, levels), "start"), "start")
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


def _from_model(model: Model, x: Table, levels: list[float], intercept: bool) -> Floats:
    if (fitted := model.schema.intercept) != intercept:
        raise ValueError(
            f"start was fitted with fit_intercept={fitted}, but here it is {intercept}"
        )
    try:
        x.require_columns(model.schema.width, model.schema.columns)
    except ValueError as error:
        raise ValueError(f"start is a fit of other columns: {error}") from None
    if model.levels == levels:
        return model.coef
    order = np.argsort(model.levels)
    rising = np.array(model.levels)[order]
    nearest = np.searchsorted((rising[:-1] + rising[1:]) / 2, levels)
    return model.coef[order[nearest]]
