"""Margins as combinations of the coefficients: the mean change of each column with a variable."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from taufit._base.arguments import as_number
from taufit._inference.combinations import Combinations
from taufit._input.data import column_names
from taufit._input.names import find_variable
from taufit._model.model import Model
from taufit._report.labels import labelled_columns
from taufit._training.base import Training


def margins(model: Model, training: Training, variables: Any, at: object) -> Combinations:
    """Return a combination for each variable, level of a factor and setting of ``at``."""
    if at is not None and not isinstance(at, Mapping):
        raise TypeError(f"at must be a dict from variables to values, not {type(at).__name__}")
    schema = model.schema
    encoding: Any = schema.formula
    known = encoding.variables if encoding else column_names(schema.columns, schema.width)
    terms = labelled_columns(schema)
    one = isinstance(variables, (str, int, np.integer))
    places = [
        find_variable(v, known, terms, "variable") for v in ([variables] if one else variables)
    ]
    if not places:
        raise ValueError("variable is empty")
    fixed = {known[find_variable(k, known, terms, "a key of at")]: v for k, v in (at or {}).items()}
    settings = _settings(fixed)
    one &= not any(map(np.ndim, fixed.values()))

    if encoding:
        from taufit._formula.changes import Changes

        weights = training.given_weights("margins")
    names, rows = [], []
    for place, setting in itertools.product(places, settings):
        if encoding:
            assert training.source is not None
            changes = Changes(encoding, training.source, weights, known[place], setting)
            found, one = changes.means(), one and not changes.has_levels
            means = {
                label: [mean.get(name, 0.0) for name in schema.columns or ()]
                for label, mean in found.items()
            }
        else:
            # The model is linear in its columns, so the values of the others change nothing.
            for name, value in setting.items():
                as_number(value, f"at[{name!r}]")
            means = {known[place]: np.eye(1, schema.width, place)[0].tolist()}
        where = ", ".join(f"{name} = {value}" for name, value in setting.items())
        names += [f"{label} at {where}" if where else label for label in means]
        rows += [[0.0] * schema.intercept + mean for mean in means.values()]
    return Combinations(names, np.array(rows), scalar=one)


def _settings(at: dict[str, Any]) -> list[dict[str, Any]]:
    """Return every combination of the values, of which a variable may have one or several."""
    choices = [list(values) if np.ndim(values) else [values] for values in at.values()]
    for name, values in zip(at, choices, strict=True):
        if not values:
            raise ValueError(f"at has no value for {name!r}")
    return [dict(zip(at, values, strict=True)) for values in itertools.product(*choices)]
