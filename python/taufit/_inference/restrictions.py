"""Linear restrictions, from a matrix, names or equations."""

from importlib import import_module
from typing import Any

import numpy as np

from taufit._base.extras import import_extra
from taufit._base.types import Floats
from taufit._input.alignment import by_name
from taufit._input.arrays import as_floats, is_instance
from taufit._input.names import Names, operands


def as_restrictions(
    given: Any, values: Any, names: list[str], levels: int
) -> tuple[Floats, Floats]:
    """Return ``R`` and ``r`` of ``R b = r``. ``R`` has columns for one level, or for all."""
    listed = [given] if isinstance(given, str) else given
    if isinstance(listed, (list, tuple)) and listed and all(isinstance(one, str) for one in listed):
        known = Names(names)
        places = list(map(known.find, listed))
        if None not in places:
            values = by_name(values, "values", listed)
            given = np.equal.outer(np.array(places), range(len(names)))
        elif values is not None:
            raise ValueError("values cannot be given with equations, which hold their own")
        else:
            given, values = _from_equations(listed, known, len(names))
    if is_instance(given, "pandas", "DataFrame"):
        values = by_name(values, "values", given.index)
    all_levels = getattr(given, "shape", ())[-1:] == (levels * len(names),)
    given = by_name(given, "restrictions", names * levels if all_levels else names)
    matrix = np.atleast_2d(_finite(given, "restrictions"))
    if not len(matrix) or matrix.shape[1] not in (len(names), levels * len(names)):
        several = f", or {levels * len(names)} for all levels" * (levels > 1)
        raise ValueError(
            f"restrictions must have a row for each restriction and {len(names)} columns"
            f"{several}, but has shape {matrix.shape}"
        )
    right = np.zeros(1) if values is None else _finite(values, "values")
    if right.shape not in ((1,), (len(matrix),)):
        raise ValueError(f"values must be one number or {len(matrix)}, but has shape {right.shape}")
    return matrix, np.broadcast_to(right, len(matrix))


def _finite(data: Any, name: str) -> Floats:
    array = as_floats(data, name)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return array


def _from_equations(equations: Any, names: Names, count: int) -> tuple[Any, Any]:
    module = import_extra("formulaic.utils.constraints", "formula", "Reading equations")
    try:
        parsed = module.LinearConstraints.from_spec(
            _with_symbols(", ".join(equations), names), [f"b{j}" for j in range(count)]
        )
    except (KeyError, RuntimeError, import_module("formulaic.errors").FormulaicError) as error:
        raise ValueError(
            f"restrictions {equations!r} are neither among the coefficients' names nor linear "
            f"equations in them ({error}). Put a name with symbols between backticks"
        ) from None
    return parsed.constraint_matrix, parsed.constraint_values


def _with_symbols(text: str, names: Names) -> str:
    """Return equations with b0, b1... for the coefficients, so that formulaic rewrites no name."""
    places: list[slice] = []
    for place in operands(text):
        interacts = places and text[places[-1].stop : place.start].strip() == ":"
        places.append(slice(places.pop().start, place.stop) if interacts else place)
    pieces, end = [], 0
    for place in places:
        if (position := names.find(text[place])) is None:
            raise KeyError(text[place])
        pieces += [text[end : place.start], f" b{position} "]
        end = place.stop
    return "".join(pieces) + text[end:]
