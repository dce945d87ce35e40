"""Records as plain data, and back. A record is a named tuple, and its annotations are its format.

A field that is itself a record lends its fields to its parent. Arrays stay arrays in a pickle, and
are lists in JSON. A value may define two methods, for what the annotations cannot say:

- ``packed(as_text)`` returns the record to save in its place.
- ``unpacked(reading)`` checks a record that was read, and returns the value to use.
"""

import json
import math
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

Hints = Mapping[str, Any]

# JSON has no numbers that are not finite, so they are written as these strings.
_NOT_FINITE = ("nan", "inf", "-inf")
_SCALARS = (str, int, float, bool)
# What the lists of an array may hold, by the kind of its type; for any other kind, integers.
_ELEMENTS: dict[str, set[type]] = {"f": {float, int, str, type(None)}, "b": {bool}}


class Reading(NamedTuple):
    """Whether the data came from JSON, and the user's functions that a formula in it may call."""

    from_text: bool
    context: Mapping[str, Any]


def field_names(hints: Hints) -> list[str]:
    """Return the names under which values with these annotations are saved."""
    return [
        name
        for field, hint in hints.items()
        for name in (field_names(_hints(hint)) if _is_record(hint) else [field])
    ]


def written(values: Mapping[str, Any], hints: Hints, as_text: bool) -> dict[str, Any]:
    """Return the plain form of named values."""
    state: dict[str, Any] = {}
    for name, hint in hints.items():
        plain = _written(values[name], hint, name, as_text)
        state.update(plain if _is_record(hint) else {name: plain})
    return state


def read(state: Mapping[str, Any], hints: Hints, reading: Reading) -> dict[str, Any]:
    """Return the named values that were `written`, or raise a ValueError."""
    return {
        name: _record(state, hint, reading)
        if _is_record(hint)
        else _read(state[name], hint, name, reading)
        for name, hint in hints.items()
    }


def fields(state: object, names: tuple[str, ...], what: str = "a part") -> list[Any]:
    """Return the values of an object that has exactly these fields.

    An unknown field is refused, so that a part added to a model later is never ignored.
    """
    if odd := sorted(set(found := typed(state, dict, what)) ^ set(names)):
        raise ValueError(f"{what} has missing or unknown fields: {odd}")
    return [found[name] for name in names]


def typed(value: object, kinds: type | tuple[type, ...], name: str) -> Any:
    """Return a value that has one of these types exactly."""
    if type(value) not in (kinds if isinstance(kinds, tuple) else (kinds,)):
        raise ValueError(f"{name} has the wrong type, {type(value).__name__}")
    return value


def listed(values: object, kinds: type | tuple[type, ...], name: str) -> list[Any]:
    """Return a list whose items are `typed`."""
    return [typed(value, kinds, f"an item of {name}") for value in typed(values, list, name)]


def _is_record(hint: Any) -> bool:
    return hasattr(hint, "_fields")


def _is_result(hint: Any) -> bool:
    """Say whether this is a class that saves itself, with a version of its own."""
    return hasattr(hint, "from_json")


@cache
def _hints(record: type) -> Hints:
    return get_type_hints(record)


def _alternative(value: object, hint: Any) -> Any:
    """Return the member of a union that a value is of: None, a sequence, or else the first."""
    if get_origin(hint) not in (Union, UnionType):
        return hint
    members = get_args(hint)
    if value is None and type(None) in members:
        return type(None)
    sequences = [one for one in members if get_origin(one) is list and type(value) is list]
    return (sequences or members)[0]


def _element_type(hint: Any) -> Any:
    """Return the scalar type in the annotation of an array."""
    return get_args(get_args(hint)[1])[0]


def _written(value: Any, hint: Any, name: str, as_text: bool) -> Any:
    hint = _alternative(value, hint)
    if _is_record(hint):
        record = value.packed(as_text) if hasattr(value, "packed") else value
        # Any object with these fields will do, so a record of the core can stand for its twin.
        hints = _hints(hint)
        return written({field: getattr(record, field) for field in hints}, hints, as_text)
    if get_origin(hint) in (list, tuple):
        return [_written(item, get_args(hint)[0], name, as_text) for item in value]
    if get_origin(hint) is np.ndarray and as_text:
        return _labels_as_text(value, name) if _element_type(hint) is Any else _as_lists(value)
    if _is_result(hint) and as_text:
        return json.loads(value.to_json())
    if hint is float and as_text and not math.isfinite(value):
        return str(value)
    return hint(value) if hint in _SCALARS else value


def _as_lists(array: Any) -> Any:
    if (odd := ~np.isfinite(array)).any():
        words, array = array[odd].astype(str), array.astype(object)
        array[odd] = words.tolist()
    return array.tolist()


def _labels_as_text(labels: Any, name: str) -> dict[str, Any]:
    values = (labels.astype(np.int64) if labels.dtype.kind in "mM" else labels).tolist()
    values = [one.item() if isinstance(one, np.generic) else one for one in values]
    if odd := set(map(type, values)).difference(_SCALARS):
        raise ValueError(
            f"the {name} are of type {odd.pop().__name__}, which JSON cannot hold; use text or "
            "numbers, or pickle the fit"
        )
    return {"dtype": labels.dtype.name, "values": values}


def _record(state: Mapping[str, Any], hint: Any, reading: Reading) -> Any:
    record = hint(**read(state, _hints(hint), reading))
    return record.unpacked(reading) if hasattr(record, "unpacked") else record


def _read(value: Any, hint: Any, name: str, reading: Reading) -> Any:
    hint = _alternative(value, hint)
    origin, parts = get_origin(hint), get_args(hint)
    if _is_record(hint):
        fields(value, tuple(field_names(_hints(hint))), name)
        return _record(value, hint, reading)
    if origin in (list, tuple):
        return origin(_read(item, parts[0], name, reading) for item in typed(value, list, name))
    if origin is dict:
        items = typed(value, dict, name).items()
        return {key: _read(item, parts[1], name, reading) for key, item in items}
    if origin is np.ndarray and not isinstance(value, np.ndarray):
        dtype = _element_type(hint)
        return _labels_of_text(value, name) if dtype is Any else _array(value, dtype, name)
    if _is_result(hint) and reading.from_text:
        return hint.from_json(json.dumps(value), context=reading.context)
    if hint is float:
        return float(value if value in _NOT_FINITE else typed(value, (float, int), name))
    return typed(value, hint, name) if hint in _SCALARS else value


def _array(lists: object, dtype: Any, name: str) -> Any:
    items = np.array(typed(lists, list, name), dtype=object)
    allowed = _ELEMENTS.get(np.dtype(dtype).kind, {int})
    kinds = set(map(type, items.flat))
    words = {one for one in items.flat if type(one) is str} if str in kinds else set()
    if not kinds <= allowed or words.difference(_NOT_FINITE):
        raise ValueError(f"{name} must be an array of {np.dtype(dtype)}")
    return items.astype(dtype)


def _labels_of_text(state: object, name: str) -> Any:
    kind, values = fields(state, ("dtype", "values"), name)
    if (dtype := np.dtype(typed(kind, str, "dtype"))).kind not in "biufmMO":
        raise ValueError(f"{name} cannot be of type {dtype}")
    return np.array(listed(values, _SCALARS, name), dtype)


def require_shape(array: Any, shape: tuple[int | None, ...], name: str) -> None:
    """Raise unless an array that was read has this shape, in which None is any length."""
    found = np.shape(array)
    pairs = zip(found, shape, strict=False)
    if len(found) != len(shape) or any(wanted not in (None, own) for own, wanted in pairs):
        raise ValueError(f"{name} has the wrong shape, {found}")
