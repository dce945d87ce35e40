"""The labels of coefficients in a paper's table."""

from typing import Any

from taufit._input.names import parts_of
from taufit._model.schema import Schema
from taufit._report.table import Latex, escaped


def labelled_columns(schema: Schema) -> dict[str, str]:
    """Return the variable of each term such as ``C(g)``, which only takes it as a factor."""
    encoding: Any = schema.formula
    factors = encoding.factors if encoding else []
    return {factor.name: factor.columns[0] for factor in factors if factor.is_labelled_column}


def readable_names(schema: Schema) -> list[str]:
    """Return the names, with "g: west" for ``C(g)[T.west]`` and a times sign in interactions."""
    encoding: Any = schema.formula
    if encoding is None:
        return schema.names
    pairs = zip(encoding.factors, encoding.levels, strict=True)
    levels = {factor.name: set(map(str, own or ())) for factor, own in pairs}
    variables = labelled_columns(schema)

    def label(factor: str, key: str) -> str:
        name = variables.get(factor, factor)
        level = key[1:-1] if key[1:-1] in levels[factor] else key[1:-1].removeprefix("T.")
        return f"{name}: {level}" if key and level in levels[factor] else name + key

    def readable(name: str) -> str:
        parts = parts_of(name)
        if name in levels or not all(factor in levels for factor, _ in parts):
            return name
        return " \N{MULTIPLICATION SIGN} ".join(label(*part) for part in parts)

    return list(map(readable, schema.names))


def with_levels(label: object, levels: str) -> str:
    """Return a user's label for a term, followed by the levels of one of its columns, if any."""
    suffix = f": {levels}" if levels else ""
    return Latex(label + escaped(suffix)) if isinstance(label, Latex) else f"{label}{suffix}"
