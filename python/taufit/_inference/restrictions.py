"""Linear restrictions and combinations, from a matrix, names or equations."""

import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from taufit._base.extras import import_extra
from taufit._base.types import Floats
from taufit._inference.combinations import Combinations
from taufit._input.alignment import by_name
from taufit._input.arrays import as_floats, is_instance
from taufit._input.names import Names, operands

# For each relation, the limits of its left side less its right.
_RELATIONS = {"=": (0.0, 0.0), "==": (0.0, 0.0), "<=": (-np.inf, 0.0), ">=": (0.0, np.inf)}
_EXPONENT = re.compile(r"(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


class Relation(NamedTuple):
    """The limits ``lower <= matrix @ coef <= upper``, under the names that SciPy gives them."""

    A: Floats
    lb: Floats
    ub: Floats


def as_relation(text: str, names: list[str], what: str) -> Relation:
    """Return the rows of equations and inequalities, such as ``"a + b = 1, 0 <= a <= b"``.

    Each row is the left side less the right. A factor gives a row for each of its columns.
    """
    known, masked, parts = Names(names), list(text), []
    for place in _places(text):
        masked[place] = "b" * (place.stop - place.start)
    for clause in re.finditer("[^,]+", "".join(masked) or " "):
        signs = list(re.finditer("[<>=!]+", clause[0]))
        if not signs or any(sign[0] not in _RELATIONS for sign in signs):
            raise ValueError(f"{what} must compare its sides with =, <= or >=, but is {text!r}")
        own = text[slice(*clause.span())]
        starts = [0, *(sign.end() for sign in signs)]
        ends = [*(sign.start() for sign in signs[1:]), len(own)]
        for sign, start, end in zip(signs, starts, ends, strict=False):
            if not (own[start : sign.start()].strip() and own[sign.end() : end].strip()):
                raise ValueError(f"{what} lacks a side of {sign[0]} in {text!r}")
            rows = _from_text(own[start:end].strip(), known, len(names), what, sign[0])
            lower, upper = (limit - _finite(rows.offset, what) for limit in _RELATIONS[sign[0]])
            parts.append(Relation(rows.matrix, lower, upper))
    if not parts:
        raise ValueError(f"{what} has {text!r}, which names no coefficient")
    return Relation(*map(np.concatenate, zip(*parts, strict=True)))


def as_restrictions(
    given: Any, values: Any, names: list[str], levels: int
) -> tuple[Floats, Floats]:
    """Return ``R`` and ``r`` of ``R b = r``. ``R`` has columns for one level, or for all."""
    listed = [given] if isinstance(given, str) else given
    if isinstance(listed, (list, tuple)) and listed and all(isinstance(one, str) for one in listed):
        known = Names(names)
        terms = list(map(known.expand, listed))
        if all(terms):
            places = [j for term in terms for j in term]
            values = by_name(values, "values", listed)
            if len(places) > len(listed) and np.shape(values) == (len(listed),):
                values = np.repeat(values, list(map(len, terms)))
            given = np.equal.outer(np.array(places), range(len(names)))
        elif values is not None:
            raise ValueError("values cannot be given with equations, which hold their own")
        else:
            parts = [_from_text(text, known, len(names), "restrictions") for text in listed]
            given = np.vstack([part.matrix for part in parts])
            values = -np.hstack([part.offset for part in parts])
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


def as_combinations(given: Any, names: list[str]) -> Combinations:
    """Return the quantities that names, positions, expressions or rows of weights stand for."""
    one = isinstance(given, (str, int, np.integer))
    labelled = isinstance(given, Mapping) and all(isinstance(v, str) for v in given.values())
    items = [given] if one else list(given) if labelled or isinstance(given, range) else given
    if not isinstance(items, (list, tuple)) or not all(map(_is_term, items)):
        return _from_weights(given, names)
    if isinstance(given, (list, tuple)) and given and not any(isinstance(i, str) for i in given):
        return _from_weights(given, names)
    if not items:
        raise ValueError("terms is empty")
    known, parts = Names(names), []
    for item in items:
        if isinstance(item, str):
            if "=" in _hidden(item) and not known.expand(item):
                raise ValueError(f"{item!r} is an equation; test it with wald_test")
            places = known.expand(item)
        elif 0 <= item < len(names):
            places = {int(item): ""}
        else:
            raise ValueError(f"terms has {item}, but there are {len(names)} coefficients")
        if places:
            matrix = np.equal.outer(list(places), range(len(names))).astype(np.float64)
            part = Combinations([names[j] for j in places], matrix, np.zeros(len(places)))
        else:
            part = _from_text(item, known, len(names), "terms")
        if labelled:
            levels = places.values() or [name.removeprefix(item)[2:] for name in part.names]
            several = len(part.names) > 1
            part = part._replace(names=[given[item] + f": {own}" * several for own in levels])
        parts.append(part)
    labels = [name for part in parts for name in part.names]
    matrix, offset = np.vstack([p.matrix for p in parts]), np.hstack([p.offset for p in parts])
    return Combinations(labels, matrix, offset, scalar=one and len(labels) == 1)


def _is_term(item: object) -> bool:
    return isinstance(item, (str, int, np.integer))


def _from_weights(given: Any, names: list[str]) -> Combinations:
    weights = _finite(by_name(given, "terms", names), "terms")
    matrix = np.atleast_2d(weights).astype(np.float64)
    if not len(matrix) or matrix.shape[1] != len(names):
        raise ValueError(
            f"terms must have {len(names)} weights a row, but has shape {matrix.shape}"
        )
    is_frame = is_instance(given, "pandas", "DataFrame")
    labels = given.index if is_frame else [f"combination {i}" for i in range(len(matrix))]
    return Combinations(list(map(str, labels)), matrix, scalar=weights.ndim == 1)


def _finite(data: Any, name: str) -> Floats:
    array = as_floats(data, name)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return array


def _from_text(text: str, names: Names, count: int, what: str, sign: str = "=") -> Combinations:
    """Return the left less the right side of equations, for each level of any factor in them.

    ``sign`` is what stands between the sides.
    """
    module = import_extra("formulaic.utils.constraints", "formula", "Reading equations")
    labels, matrices, offsets = [], [], []
    try:
        for level, symbolic in _with_symbols(text, names).items():
            parsed = module.LinearConstraints.from_spec(
                _simplified(symbolic.replace(sign, "=")), [f"b{j}" for j in range(count)]
            )
            labels += [f"{text}: {level}" if level else text] * len(parsed.constraint_values)
            matrices.append(parsed.constraint_matrix)
            offsets.append(-parsed.constraint_values)
    except (
        KeyError,
        RuntimeError,
        ZeroDivisionError,
        import_module("formulaic.errors").FormulaicError,
    ) as error:
        raise ValueError(
            f"{what} {[text]!r} are neither among the coefficients' names nor linear "
            f"equations in them ({error}). Put a name with symbols between backticks"
        ) from None
    if not labels:
        raise ValueError(f"{what} has {text!r}, which names no coefficient")
    return Combinations(labels, _finite(np.vstack(matrices), what), np.hstack(offsets))


def _simplified(text: str) -> str:
    """Return the same equations with no exponent and no sign after an operator.

    formulaic reads neither ``1e-3`` nor any of ``a + -b``, ``a / -2`` and ``a = -1``.
    """

    def as_factor(match: re.Match[str]) -> str:
        operator, sign = match.groups()
        return f"{operator} (0 {sign} 1) {'/' if operator == '/' else '*'} "

    text = _EXPONENT.sub(lambda number: np.format_float_positional(float(number[0])), text)
    text = re.sub(r"[-+](\s*[-+])+", lambda run: "+-"[run[0].count("-") % 2], text)
    return re.sub(r"([=,*/])\s*([-+])", as_factor, text)


def _places(text: str) -> list[slice]:
    """Return the places of the names in a text. An interaction is one name."""
    places: list[slice] = []
    for place in operands(text):
        interacts = places and text[places[-1].stop : place.start].strip() == ":"
        places.append(slice(places.pop().start, place.stop) if interacts else place)
    return places


def _hidden(text: str, symbols: Iterable[str] = repeat("b")) -> str:
    """Return a text with a symbol in the place of each name."""
    pieces, end = [], 0
    for place, symbol in zip(_places(text), symbols, strict=False):
        pieces += [text[end : place.start], f" {symbol} "]
        end = place.stop
    return "".join(pieces) + text[end:]


def _with_symbols(text: str, names: Names) -> dict[str, str]:
    """Return equations with b0, b1... for the coefficients, so that formulaic rewrites no name.

    They are given for each level of the factors that they name, or else once for the level "".
    """
    terms = []
    for place in _places(text):
        if not (found := names.expand(text[place])):
            raise KeyError(text[place])
        terms.append({level if len(found) > 1 else "": j for j, level in found.items()})
    factors = [term for term in terms if len(term) > 1]
    if any(term.keys() != factors[0].keys() for term in factors):
        raise ValueError(f"the factors in {text!r} have different levels; name their columns")
    return {
        level: _hidden(text, (f"b{term[level if len(term) > 1 else '']}" for term in terms))
        for level in (factors[0] if factors else [""])
    }
