"""Reading saved results: JSON objects that name their format and version."""

import json
from typing import Any


def from_text(text: object) -> object:
    """Parse JSON."""
    if not isinstance(text, (str, bytes, bytearray)):
        raise TypeError(f"text must be JSON as str or bytes, not {type(text).__name__}")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"text is not JSON: {error}") from None


def contents(
    state: object,
    what: str,
    format: str,
    version: int,
    names: tuple[str, ...],
    added: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the fields of a saved ``what``, which must be exactly ``names``.

    An unknown field is refused, so that a part added to a model later is never ignored. ``added``
    holds the fields that the version before lacked, with the values that they have for its files.
    """
    if not isinstance(state, dict) or state.get("format") != format:
        raise ValueError(f"this is not a saved {what}: its format is not {format!r}")
    if added and type(state.get("version")) is int and state["version"] == version - 1:
        state = {**state, **added, "version": version}
    if type(found := state.get("version")) is not int or found != version:
        raise ValueError(
            f"the saved {what} has version {found!r}, and this taufit reads version {version}"
        )
    fields(state, ("format", "version", *names), f"the saved {what} of version {version}")
    return {name: state[name] for name in names}


def to_text(state: dict[str, Any], added: dict[str, Any]) -> str:
    """Return JSON, in the version before if the fields ``added`` since then say nothing."""
    if all(state[name] == value for name, value in added.items()):
        state = {name: value for name, value in state.items() if name not in added}
        state["version"] -= 1
    return json.dumps(state, allow_nan=False)


def fields(state: object, names: tuple[str, ...], what: str = "a part") -> list[Any]:
    """Return the values of an object that has exactly these fields."""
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
