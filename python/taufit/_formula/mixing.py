"""Whether a term gives a row a value that depends on the other rows, as ``x.rank()`` does.

Such a term can be fitted, but says nothing of new rows. Where its text leaves a doubt, a fit sets
a few rows aside, and the term is evaluated on them alone when it is first used or saved.
"""

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taufit._formula.columns import missing_in
from taufit._formula.evaluation import Evaluation
from taufit._formula.expression import Expression
from taufit._formula.series import row_index
from taufit._formula.syntax import place
from taufit._formula.values import columns_of, is_by_row, is_in_order
from taufit._input.frames import pandas_values

# Vector instructions may round a function of a long column differently from that of a short one.
_ROUNDING = 1e-5
# Besides the extreme rows, the sample has about this many from all over the frame.
_SPREAD = 32
# These give each row a value from that row alone, as NumPy's ufuncs and all of `.dt` do.
_ROW_BY_ROW = frozenset({"where", "clip", "isna", "notna", "between", "abs", "dt"})


def doubt(whole: Evaluation, value: Any) -> Callable[[], bool] | bool:
    """Return the test of whether a fitted term mixes rows, or False if it plainly does not."""
    expression, count = whole.expression, whole.rows
    plain = whole.on_arrays or whole.labels is not None
    if plain or _is_plain(expression.syntax.tree, expression):
        return False
    values = {expression.syntax.tree: value}
    for call in whole.lags:
        for node in [call.func.value] if isinstance(call.func, ast.Attribute) else call.args[:1]:
            if is_by_row(lagged := whole.value(node), count):
                values[node] = lagged
    results = {node: columns_of(one) for node, one in values.items()}
    results = {
        node: {key: _array(column) for key, column in columns.items()}
        for node, columns in results.items()
        if columns and all(is_in_order(column, count) for column in columns.values())
    }
    firsts = [next(iter(columns.values())) for columns in results.values()]
    extremes = {count - 1}.union(*map(_extremes, [*whole.arrays.values(), *firsts]))
    rows = np.array(sorted({*extremes, *range(0, count, 1 + count // _SPREAD)}, reverse=True))
    sample = _Sample(
        expression,
        {name: array.take(rows) for name, array in whole.arrays.items()},
        {call: _taken(lag, rows) for call, lag in whole.lags.items()},
        {
            node: {key: column.take(rows) for key, column in columns.items()}
            for node, columns in results.items()
        },
        # A single row is there twice, to stay a column.
        [
            np.arange(len(rows)),
            *(np.array([i, i]) for i, row in enumerate(rows) if row in extremes),
        ],
    )
    return sample.disagrees


def _is_plain(node: ast.AST, expression: Expression) -> bool:
    """Say whether this only applies known functions, row by row, to columns and single values."""
    match node:
        case ast.Call() | ast.Subscript() | ast.Attribute() if place(node) in expression.summaries:
            return bool(pd.api.types.is_scalar(expression.summaries[place(node)]))
        case ast.Name(name) if name in expression.bound:
            value = expression.bound[name]
            return pd.api.types.is_scalar(value) or isinstance(value, np.ufunc)
        case ast.Subscript() | ast.Name("range" | "list"):
            return False
        case ast.Call(ast.Attribute(owner, "isin"), [ast.List(items)]):
            return all(_is_plain(one, expression) for one in (owner, *items))
        case ast.Attribute(ast.Attribute(_, "dt") | ast.Name("contr")):
            pass
        case ast.Attribute(_, name):
            if not (name in _ROW_BY_ROW or isinstance(vars(np).get(name), np.ufunc)):
                return False
    return all(_is_plain(inner, expression) for inner in ast.iter_child_nodes(node))


def _array(column: Any) -> Any:
    return pandas_values(column) if isinstance(column, pd.Series) else np.asarray(column)


def _extremes(column: Any) -> set[int]:
    """Return the rows of the first gap and of the extremes, which filling or trimming changes."""
    gaps = missing_in(column)
    rows = set() if gaps is None else {int(gaps.argmax())}
    if type(column) is np.ndarray and column.dtype.kind in "biuf":
        if gaps is None:
            rows |= {int(column.argmin()), int(column.argmax())}
        elif not gaps.all():
            rows |= {int(np.nanargmin(column)), int(np.nanargmax(column))}
    return rows


def _taken(lag: Any, rows: NDArray[np.intp]) -> Any:
    """Return some rows of a lag, as the rows of a frame of their own."""
    if isinstance(lag, (pd.Series, pd.DataFrame)):
        return lag.take(rows).set_axis(row_index(len(rows)))
    return np.asarray(lag)[rows]


class _Sample(NamedTuple):
    """A few training rows, with what the term made of them among all the others."""

    expression: Expression
    arrays: dict[str, Any]
    lags: dict[ast.Call, Any]
    # The columns of the term, and of what each lag is taken of.
    results: dict[ast.expr, dict[Any, Any]]
    # The positions of the rows that are evaluated together.
    trials: list[NDArray[np.intp]]

    def disagrees(self) -> bool:
        """Say whether the term makes something else of some of these rows alone."""
        try:
            with np.errstate(all="ignore"):
                return not all(self._agrees(n, rows) for rows in self.trials for n in self.results)
        except Exception:  # it needs the other rows, as pd.qcut does
            return True

    def _agrees(self, node: ast.expr, rows: NDArray[np.intp]) -> bool:
        arrays = {name: array.take(rows) for name, array in self.arrays.items()}
        alone = Evaluation(self.expression, len(rows), arrays, learn=False)
        alone.lags = {call: _taken(lag, rows) for call, lag in self.lags.items()}
        whole, part = self.results[node], columns_of(alone.value(node))
        return list(whole) == list(part) and all(
            _same(np.asarray(column)[rows], np.asarray(part[key])) for key, column in whole.items()
        )


def _same(expected: NDArray[Any], found: NDArray[Any]) -> bool:
    present = ~pd.isna(expected)
    if not np.array_equal(present, ~pd.isna(found)):
        return False
    expected, found = expected[present], found[present]
    if not expected.dtype.kind == found.dtype.kind == "f":
        return bool(expected.tolist() == found.tolist())
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    tolerance = _ROUNDING if found.itemsize < 8 else _ROUNDING**2
    return np.allclose(found, expected, rtol=0, atol=tolerance * size)
