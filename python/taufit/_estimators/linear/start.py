"""The ``start`` of a fit, as coefficients for each level. It is a hint, and may be ignored."""

from typing import Any

import numpy as np

from taufit._base.types import Floats
from taufit._fit.exact import QuantileFit
from taufit._fit.linear import model_of
from taufit._input.alignment import by_name
from taufit._input.arrays import as_array, as_numbers, place
from taufit._input.data import Table, bad_value, column_names
from taufit._model.model import Model


def as_start(start: Any, x: Table, levels: list[float], intercept: bool) -> Floats | None:
    """Return finite coefficients, levels x coefficients, from an earlier fit or from numbers.

    None if they are for other columns.
    """
    if isinstance(start, QuantileFit):
        return _from_model(model_of(start), x, levels, intercept)
    try:
        start = by_name(start, "start", _names(x, intercept), levels)
    except ValueError:  # it has other labels
        return None
    given = as_numbers(as_array(start, "start"), "start")
    if not (finite := np.isfinite(given)).all():
        index = tuple(np.argwhere(~finite)[0])
        raise bad_value("start", place(index), given[index])
    shape = (len(levels), intercept + x.columns)
    if given.shape not in (shape, shape[1:]):
        return None
    coef = np.empty(shape)
    coef[:] = given
    return coef


def _names(x: Table, intercept: bool) -> list[str]:
    return ["Intercept"] * intercept + column_names(x.names, x.columns)


def _from_model(model: Model, x: Table, levels: list[float], intercept: bool) -> Floats | None:
    coef = _matched(model, x, intercept)
    if coef is None or model.levels == levels:
        return coef
    order = np.argsort(model.levels)
    rising = np.array(model.levels)[order]
    nearest = np.searchsorted((rising[:-1] + rising[1:]) / 2, levels)
    return coef[order[nearest]]


def _matched(model: Model, x: Table, intercept: bool) -> Floats | None:
    """Return the model's coefficients for the columns of ``x``: by name, with 0 for a new one."""
    schema = model.schema
    if schema.columns is None or x.names is None or schema.columns == x.names:
        return model.coef if (schema.intercept, schema.width) == (intercept, x.columns) else None
    fitted = dict(zip(model.names, model.coef.T, strict=True))
    zeros = np.zeros(len(model.coef))
    return np.column_stack([fitted.get(name, zeros) for name in _names(x, intercept)])
