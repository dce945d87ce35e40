"""The groups of a frame: their keys, and which of them a formula encodes in the same way."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from taufit._base.types import Integers
from taufit._formula.causal import uses_other_rows
from taufit._formula.columns import take, to_labels
from taufit._formula.design import as_numeric
from taufit._formula.encoding import complete
from taufit._formula.expression import Expression
from taufit._formula.factor import evaluate, missing_in_any
from taufit._formula.frame import Frame
from taufit._formula.parse import parse
from taufit._formula.smooth import Smooth
from taufit._formula.variables import Discrete, Numeric
from taufit._input.keys import KeyColumn, Keys, key_arguments

# The family of a group that must be encoded by itself.
ALONE = -1


def key_names(by: Any) -> list[str] | None:
    """Return the names that ``by`` lists, or None if it is data."""
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, (list, tuple)) or not all(isinstance(one, str) for one in names):
        return None
    if not names:
        raise ValueError("by must name a column, or several")
    # The labels of rows repeat, and the names of keys do not.
    return list(names) if len(set(names)) == len(names) else None


def keys_in(frame: Frame, by: Any) -> list[KeyColumn]:
    """Return the keys of a frame's rows. ``by`` names its columns, or is data for each row."""
    names, columns = key_names(by), []
    for name, value in ({n: n for n in names} if names else key_arguments(by)).items():
        labels = to_labels(frame.variable(value, "by", labels=True), "by")
        columns.append(KeyColumn(name, labels.codes, labels.values))
    return columns


def families(
    formula: str,
    frame: Frame,
    scope: Mapping[str, Any],
    reserved: Sequence[str],
    weights: Any,
    groups: Integers,
) -> Integers:
    """Return a number for each group. Groups with the same one would each get the same columns.

    They have the same levels of each factor. A group is `ALONE` if it has a bad value or no
    complete row, and all are if a term looks at other rows than its own. ``groups`` has -1 for a
    row that is in none. Whatever the formula takes from ``scope`` is added to the frame.
    """
    parsed, count = parse(formula, frame.names, reserved), int(groups.max()) + 1
    expressions = [Expression.bind(text, frame, scope) for text in parsed.texts]
    weighted = [] if weights is None else [as_numeric(weights, "weights", frame)]
    values = None if parsed.absorbed else _row_by_row(expressions, frame)
    if values is None:
        return np.full(count, ALONE)

    missing = missing_in_any([*values, *weighted])
    counted = groups >= 0 if missing is None else (groups >= 0) & ~missing
    rows = complete(None if counted.all() else ~counted)
    own = take(groups, rows)
    alone = np.bincount(own, minlength=count) == 0
    marks = [np.zeros((count, 1), np.bool_)]
    for value in [*values, *weighted]:
        if isinstance(value, Discrete):
            marks.append(np.zeros((count, len(value.labels.values)), np.bool_))
            marks[-1][own, take(value.labels.codes, rows)] = True
        else:
            for column in () if value.finite else value.columns(False):
                alone[own[np.isinf(take(column, rows))]] = True
    for value in weighted:
        alone[own[take(value.columns(False)[0], rows) < 0]] = True
    packed = np.packbits(np.hstack(marks), axis=1)
    kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    return np.where(alone, ALONE, kinds)


def _row_by_row(expressions: list[Expression], frame: Frame) -> list[Numeric | Discrete] | None:
    """Return the factors' values, unless those of a group's rows alone could be different."""
    values = []
    for expression in expressions:
        try:
            values.append(value := evaluate(expression, frame, learn=True))
        except ValueError:  # the fault may be in one group
            return None
        if isinstance(value, Smooth) or uses_other_rows(expression):
            return None
    return values


def routed(X: Any, by: Any, keys: Keys, formula: Any, lenient: bool) -> tuple[Frame, Integers]:
    """Return new rows, and the group of each: -1 if it has none. ``by`` may replace the keys."""
    if by is None and not keys.named:
        raise ValueError("the groups were given as data, so predict needs by: a key for each row")
    by = keys.names if by is None else by
    needed = [*formula.variables, *(key_names(by) or [])]
    frame = Frame(X, "X", kept=False, needs=lambda _: needed)
    return frame, keys.find(keys_in(frame, by), lenient)
