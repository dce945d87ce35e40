"""An encoding as JSON's own types. Reading one runs nothing, and admits only known functions."""

import ast
import datetime
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from taufit._base.records import fields, listed, typed
from taufit._core import MAX_COLUMNS
from taufit._formula.encoding import Encoding
from taufit._formula.expression import Expression, Module
from taufit._formula.functions import FUNCTIONS, SAFE_ATTRIBUTES
from taufit._formula.inputs import DATE, OBJECT, TEXT
from taufit._formula.syntax import place

_FACTOR = ("expression", "columns", "levels", "bound", "states", "summaries")
# Parsing a term, and multiplying factors, are not paid for from a prediction's budget.
_LONGEST_TERM, _MOST_FACTORS_IN_A_TERM, _MOST_EFFECTS = 10_000, 32, 32
# A type that has no size of its own. A time zone is never a path.
_DTYPE = re.compile(
    r"bool|u?int(8|16|32|64)|float(32|64)|(datetime|timedelta)64\[\w+\]|period\[[\w-]+\]"
)
_ZONE = re.compile(r"(?!dateutil)[\w+:-]+(/[\w+-]+)*")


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
            if factor.types is not None:
                learnt["types"] = {name: _plain_type(one) for name, one in factor.types.items()}
        except ValueError as error:
            raise ValueError(
                f"the term {factor.text} cannot be saved as JSON: {error}. Make it a column of the "
                "frame or a function of your own, or pickle the fit"
            ) from None
        factors.append(
            {"expression": factor.text, "columns": factor.columns, "levels": levels, **learnt}
            | ({"mixes_rows": True} if factor.mixes_rows() else {})
        )
    return {
        "text": encoding.formula,
        "response": encoding.response,
        "factors": factors,
        "products": encoding.products,
    } | ({"absorbed": encoding.absorbed} if encoding.absorbed else {})


def load(state: object, context: Mapping[str, Any], width: int) -> Encoding:
    """Return what `save` saved for ``width`` columns. Own functions come from ``context``."""
    rest = dict(typed(state, dict, "the formula"))
    sets = [
        tuple(listed(one, int, "absorbed"))
        for one in listed(rest.pop("absorbed", []), list, "absorbed")
    ]
    text, response, saved, blocks = fields(rest, ("text", "response", "factors", "products"))
    factors, levels = [], []
    for one in listed(saved, dict, "factors"):
        one = dict(one)
        types = one.pop("types", None)
        mixing = typed(one.pop("mixes_rows", False), bool, "mixes_rows")
        if types is not None:
            types = {name: _restored_type(t) for name, t in typed(types, dict, "types").items()}
        expression, columns, found, *learnt = fields(one, _FACTOR)
        bound, states, summaries = (
            {key: _restored(value, key, context) for key, value in typed(d, dict, "state").items()}
            for d in learnt
        )
        columns = listed(columns, str, "columns")
        expression = typed(expression, str, "expression")
        factors.append(Expression(expression, columns, bound, states, summaries, types, mixing))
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
    deepest = max(map(len, (*products, *sets)), default=0)
    if (
        deepest > _MOST_FACTORS_IN_A_TERM
        or len(sets) > _MOST_EFFECTS
        or len(products) > MAX_COLUMNS
    ):
        raise ValueError("the formula has too many terms, or too many factors in one")
    text, response = typed(text, str, "text"), typed(response, str, "response")
    return Encoding(text, response, factors, levels, products, sets, width)


def _require_safe(factor: Expression) -> None:
    """Raise for an unknown name in the part of a term that is run. A summary is not run again."""
    if len(factor.text) > _LONGEST_TERM:
        raise ValueError(f"a saved term may have at most {_LONGEST_TERM:,} characters")
    known = {*FUNCTIONS, *factor.bound}
    pending: list[ast.AST] = [factor.syntax.tree]
    while pending:
        match node := pending.pop():
            case ast.Call() | ast.Subscript() | ast.Attribute() if place(node) in factor.summaries:
                continue
            case ast.Attribute(_, name) if name not in SAFE_ATTRIBUTES:
                raise ValueError(f"a saved formula may not use .{name}")
            case ast.Call(ast.Name(name)) if name not in known:
                raise ValueError(f"a saved formula may not use the name {name!r}")
            case ast.Name(name) if name not in known and name not in factor.columns:
                raise ValueError(f"a saved formula may not use the name {name!r}")
        pending += ast.iter_child_nodes(node)


def _plain_type(dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"categories": _plain(dtype.categories), "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.DatetimeTZDtype):
        saved: Any = {"unit": dtype.unit, "zone": str(dtype.tz)}
    else:
        saved = str(dtype)
    _restored_type(saved)
    return saved


def _restored_type(saved: Any) -> Any:
    match saved:
        case str() if saved in (TEXT, DATE, OBJECT):
            return saved
        case str() if _DTYPE.fullmatch(saved):
            return pd.api.types.pandas_dtype(saved)
        case {"categories": categories, "ordered": bool(ordered)}:
            return pd.CategoricalDtype(_restored(categories, "categories", {}), ordered)
        case {"unit": str(unit), "zone": str(zone)} if _ZONE.fullmatch(zone):
            with suppress(KeyError):
                return pd.DatetimeTZDtype(unit, zone)
    raise ValueError(f"it uses the type {saved}")


def _plain(value: Any) -> Any:
    """Return a value in JSON's types. Any other type becomes an object with one key, its kind."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"array": _plain(value.tolist())}
    if isinstance(value, pd.Series):
        return {"series": _plain(pd.Index(value.array)), "index": _plain(value.index)}
    if isinstance(value, (pd.Index, pd.api.extensions.ExtensionArray, np.ndarray)):
        return {"values": _plain(pd.Index(value).tolist())}
    if isinstance(value, (np.timedelta64, datetime.timedelta)):
        duration = pd.Timedelta(value)
        return {"duration": int(duration.to_timedelta64().astype(np.int64)), "unit": duration.unit}
    if isinstance(value, (np.datetime64, datetime.datetime)):
        moment = pd.Timestamp(value)
        if moment.tz is None:
            return {"time": moment.isoformat()}
        return {"moment": moment.isoformat(), "type": _plain_type(pd.Index([moment]).dtype)}
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, pd.Period):
        return {"period": value.ordinal, "type": _plain_type(pd.PeriodDtype(value.freq))}
    if isinstance(value, pd.Interval):
        return {"interval": _plain([value.left, value.right]), "closed": value.closed}
    if isinstance(value, np.float32):
        return {"float32": _plain(float(value))}
    if isinstance(value, (np.number, np.bool_, np.str_)):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple, range, set, frozenset)):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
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
            # NumPy would give every text the space of the longest.
            objects = np.array(inner(items), object)
            numeric = all(isinstance(one, (int, float)) for one in objects.flat)
            return np.array(objects.tolist()) if numeric else objects
        case {"series": values, "index": index}:
            return pd.Series(inner(values), inner(index))
        case {"values": list(items)}:
            return pd.Index(inner(items))
        case {"duration": int(count), "unit": "s" | "ms" | "us" | "ns" as unit}:
            return pd.Timedelta(np.timedelta64(count, unit))
        case {"moment": str(text), "type": {"zone": _} as zoned}:
            return pd.Timestamp(text).tz_convert(_restored_type(zoned).tz)
        case {"date": str(text)}:
            return datetime.date.fromisoformat(text)
        case {"period": int(ordinal), "type": str(dtype)} if dtype.startswith("period["):
            return pd.Period(ordinal=ordinal, freq=_restored_type(dtype).freq)
        case {"interval": [left, right], "closed": str(closed)}:
            return pd.Interval(inner(left), inner(right), closed)
        case {"float32": number}:
            return np.float32(float(inner(number)))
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
            if not callable(context.get(name)):
                raise NameError(name=name)
            return context[name]
        case dict():
            raise ValueError(f"{name} has a value of an unknown kind")
    return value
