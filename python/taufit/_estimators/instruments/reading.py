"""The rows of a model with instruments, from a formula or from arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from taufit._fit.given import Given, read
from taufit._input.alignment import add_aligned
from taufit._input.data import Data, Table, column_names, require_rows
from taufit._input.finite import finite_columns


class Instrumented(NamedTuple):
    """Rows whose X has both the exogenous and the endogenous columns."""

    given: Given
    # The positions of the endogenous variables among the coefficients.
    endogenous: list[int]
    # The instruments that are not in X.
    instruments: Table


def of_formula(
    formula: str,
    y: Any,
    data: Any,
    context: Mapping[str, Any] | None,
    weights: Any,
    fit_intercept: object,
) -> Instrumented:
    """Read the rows that are complete in every part of the formula."""
    from taufit._formula.encoding import Encoding
    from taufit._formula.instruments import stages

    def stage(text: str, within: Given | None = None) -> Given:
        others = {}
        if within and within.source and within.source.rows is not None:
            others["rows"] = np.full(within.source.frame.rows, np.nan)
            others["rows"][within.source.rows] = 0
        return read(text, y, data, context, weights, fit_intercept, others=others)

    texts = stages(formula)
    first = stage(texts.with_instruments)
    given = stage(texts.with_endogenous, first)
    if given.schema.rows < first.schema.rows:
        first = stage(texts.with_instruments, given)
    schema, table = given.schema, first.data.x
    shared = set(schema.names).intersection(first.schema.names)
    endogenous = [j for j, name in enumerate(schema.names) if name not in shared]
    columns = zip(table.names or [], finite_columns(table), strict=True)
    excluded = {name: column for name, column in columns if name not in shared}
    assert isinstance(schema.formula, Encoding)
    schema = schema._replace(formula=replace(schema.formula, formula=formula))
    instruments = Table.of_columns([*excluded.values()], [*excluded], table.rows, "instruments")
    return Instrumented(given._replace(schema=schema), endogenous, instruments)


def of_arrays(given: Given, endogenous: Any, instruments: Any) -> Instrumented:
    """Add the endogenous columns after those of X. Without names, they are "d", or "d0", "d1"..."""
    data, arguments = given.data, {"endogenous": endogenous, "instruments": instruments}
    if endogenous is None or instruments is None:
        raise TypeError("without a formula, both endogenous= and instruments= are needed")
    x, (d, z) = data.x, (Table(value, name) for name, value in arguments.items())
    for table in (d, z):
        require_rows(table.rows, len(data.y), table.name)
    add_aligned(data, arguments)
    names = column_names(x.names, x.columns) + _names(d, endogenous, "d")
    if len(set(names)) < len(names):
        raise ValueError("X and endogenous have a column of the same name; leave it out of X")
    joined = Table.of_columns(finite_columns(x) + finite_columns(d), names, x.rows, "X")
    rows = Data(joined, data.y, data.weights)
    rows.arguments = data.arguments
    schema = given.schema._replace(width=len(names), columns=names)
    positions = list(range(schema.intercept + x.columns, len(schema.names)))
    z = Table.of_columns(finite_columns(z), _names(z, instruments, "z"), z.rows, z.name)
    return Instrumented(Given(rows, schema), positions, z)


def _names(table: Table, value: Any, letter: str) -> list[str]:
    if table.names is not None:
        return list(table.names)
    if table.columns != 1:
        return [f"{letter}{j}" for j in range(table.columns)]
    return [name if isinstance(name := getattr(value, "name", None), str) and name else letter]
