"""An encoding as JSON's own types. Reading one runs nothing, and admits only known functions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from taufit._formula.encoding import Encoding
from taufit._formula.expression import Expression, Module
from taufit._formula.functions import FUNCTIONS, SAFE_ATTRIBUTES
from taufit._saved import fields, listed, typed

_FACTOR = ("expression", "columns", "levels", "bound", "states", "summaries")


def save(encoding: Encoding) -> dict[str, Any]:
    """Return the saved form, or raise a ValueError for a term that `load` would refuse."""
    factors = []
    for factor, levels in zip(encoding.factors, encoding.levels, strict=True):
        try:
            _require_safe(factor)
            learnt = {
                field: {key: _plain(value) for key, value in getattr(factor, field).items()}
                for field in _FACTOR[3:]
            }
        except ValueError as error:
            raise ValueError(
                f"the term {factor.text} cannot be saved as JSON: {error}. Make it a column of the "
                "frame or a function of your own, or pickle the fit"
            ) from None
        factors.append(
            {"expression": factor.text, "columns": factor.columns, "levels": levels, **learnt}
        )
    return {
        "text": encoding.formula,
        "response": encoding.response,
        "factors": factors,
        "products": encoding.products,
    } | ({"absorbed": encoding.absorbed} if encoding.absorbed else {})


def load(state: object, context: Mapping[str, Any]) -> Encoding:
    """Return what `save` saved. The user's own functions come from ``context``."""
    rest = dict(typed(state, dict, "the formula"))
    sets = [
        tuple(listed(one, int, "absorbed"))
        for one in listed(rest.pop("absorbed", []), list, "absorbed")
    ]
    text, response, saved, blocks = fields(rest, ("text", "response", "factors", "products"))
    factors, levels = [], []
    for one in listed(saved, dict, "factors"):
        expression, columns, found, *learnt = fields(one, _FACTOR)
        bound, states, summaries = (
            {key: _restored(value, key, context) for key, value in typed(d, dict, "state").items()}
            for d in learnt
        )
        columns = listed(columns, str, "columns")
        factors.append(
            Expression(typed(expression, str, "expression"), columns, bound, states, summaries)
        )
        _require_safe(factors[-1])
        levels.append(None if found is None else listed(found, (str, int, float, bool), "levels"))
    products = [
        tuple((typed(i, int, "a factor"), typed(r, bool, "reduced")) for i, r in product)
        for product in listed(blocks, list, "products")
    ]
    if not all(product and all(0 <= i < len(factors) for i, _ in product) for product in products):
        raise ValueError("a product is empty, or refers to no factor")
    if not all(one and all(0 <= i < len(levels) and levels[i] for i in one) for one in sets):
        raise ValueError("a set of effects is empty, or refers to no factor with levels")
    return Encoding(
        typed(text, str, "text"), typed(response, str, "response"), factors, levels, products, sets
    )


def _require_safe(factor: Expression) -> None:
    syntax = factor.syntax
    if unsafe := sorted(syntax.attributes - SAFE_ATTRIBUTES):
        raise ValueError(f"a saved formula may not use .{unsafe[0]}")
    known = {*FUNCTIONS, *factor.bound}
    if unknown := {*syntax.called} - known or {*syntax.values} - known - {*factor.columns}:
        raise ValueError(f"a saved formula may not use the name {min(unknown)!r}")


def _plain(value: Any) -> Any:
    """Return a value in JSON's types. Any other type becomes an object with one key, its kind."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"array": _plain(value.tolist())}
    if isinstance(value, (np.number, np.bool_, np.str_)):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple, range)):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, pd.Timestamp):
        return {"time": value.isoformat()}
    if isinstance(value, Module):
        if value.name == "numpy":
            return {"numpy": None}
        raise ValueError(f"it uses the module {value.name}")
    if callable(value):
        name = getattr(value, "__name__", "")
        in_numpy = name in SAFE_ATTRIBUTES and getattr(np, name, None) is value
        return {"numpy": name} if in_numpy else {"function": None}
    raise ValueError(f"it uses a value of type {type(value).__name__}")


def _restored(value: Any, name: str, context: Mapping[str, Any]) -> Any:
    def inner(item: Any) -> Any:
        return _restored(item, name, context)

    match value:
        case list():
            return list(map(inner, value))
        case {"array": items}:
            return np.array(inner(items))
        case {"float": str(text)}:
            return float(text)
        case {"pairs": list(pairs)}:
            return {inner(key): inner(item) for key, item in pairs}
        case {"time": str(text)}:
            return pd.Timestamp(text)
        case {"numpy": None}:
            return Module("numpy")
        case {"numpy": str(function)} if function in SAFE_ATTRIBUTES and hasattr(np, function):
            return getattr(np, function)
        case {"function": None}:
            if name not in context:
                raise LookupError(name)
            return context[name]
        case dict():
            raise ValueError(f"{name} has a value of an unknown kind")
    return value
