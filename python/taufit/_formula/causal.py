"""What a term takes from other rows than its own, and whether any of those can be later ones."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from taufit._base.refusal import refuse
from taufit._formula.evaluation import Evaluation
from taufit._formula.expression import Expression
from taufit._formula.syntax import place

_SPLINE = {"knots", "lower_bound", "upper_bound"}
# A transform that is given all of these options learns nothing from the data.
_FIXED_BY = {
    **dict.fromkeys(("bs", "ns", "cr", "cs", "cc"), _SPLINE),
    "scale": {"center", "scale"},
}


def require_causal(expressions: Sequence[Expression]) -> None:
    """Refuse a term whose value in a row can depend on a later row."""
    for expression in expressions:
        if reason := _look_ahead(expression):
            refuse(f"the term {expression.text}", f"in a rolling fit, since {reason}")


def learns(expression: Expression) -> bool:
    """Say whether a term that has been evaluated took anything, such as knots, from the rows."""
    calls = (node for node in ast.walk(expression.syntax.tree) if isinstance(node, ast.Call))
    return bool(expression.summaries) or any(_learns(call, expression) for call in calls)


def uses_other_rows(expression: Expression) -> bool:
    """Say whether such a term's value in a row depends on any other row."""
    return learns(expression) or bool(expression.syntax.lags) or expression.mixes_rows()


def crosses_groups(expression: Expression) -> bool:
    """Say whether a term has a lag that names no unit to stay within."""
    return any(
        _argument(call, 2, "by") is None and "groupby" not in ast.unparse(call.func)
        for call in expression.syntax.lags
    )


def counts_rows(expression: Expression) -> bool:
    """Say whether a term has a lag that goes by the frame's order, and not by a time."""
    return any(_argument(call, 3, "time") is None for call in expression.syntax.lags)


def _look_ahead(expression: Expression) -> str | None:
    if learns(expression):
        return (
            "it learns from all the rows, later ones included. Write its numbers out, as in "
            "I((x - 20) / 5), poly(x, 2, raw=True) or "
            "ns(x, knots=[10, 20], lower_bound=0, upper_bound=30)"
        )
    if any(_is_lead(call, expression) for call in expression.syntax.lags):
        return "it takes values from later rows. If they are known in time, make it a column"
    if expression.mixes_rows():
        return (
            "its value in a row depends on other rows, which may be later ones. If it uses only "
            "earlier rows, make it a column"
        )
    return None


def _learns(call: ast.Call, expression: Expression) -> bool:
    if not expression.states.get(place(call)):
        return False
    needed = _FIXED_BY.get(call.func.id) if isinstance(call.func, ast.Name) else None
    options = {one.arg: _constant(one.value, expression) for one in call.keywords if one.arg}
    # True asks `scale` to learn a number, and a spline's "center" constraint is learnt too.
    given = {name for name, value in options.items() if value is not None and value is not True}
    return needed is None or not needed <= given or "constraints" in given


def _is_lead(call: ast.Call, expression: Expression) -> bool:
    is_method = isinstance(call.func, ast.Attribute)
    node = _argument(call, 0, "periods") if is_method else _argument(call, 1, "offset", "k")
    if node is None:
        return False
    length = _constant(node, expression)
    if np.asarray(length).dtype.kind in "biuf":
        return bool(np.min(length) < 0)
    day = pd.Timestamp(2000, 1, 1)
    return length is None or bool(day - pd.tseries.frequencies.to_offset(length) > day)


def _argument(call: ast.Call, position: int, *names: str) -> ast.expr | None:
    """Return an argument that is given by one of these names, or else at this position."""
    named = (one.value for name in names for one in call.keywords if one.arg == name)
    return next(named, call.args[position] if position < len(call.args) else None)


def _constant(node: ast.expr, expression: Expression) -> Any:
    """Return the value of a part of a term, or None if it uses a column."""
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    if not names.isdisjoint(expression.columns):
        return None
    return Evaluation(expression, 0, {}, learn=False).value(node)
