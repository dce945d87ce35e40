"""Evaluation of one factor on pandas series.

A fit keeps each summary of the rows that it meets, and then shows that the term gives a row the
same value in other company. So a prediction depends on its own row alone, apart from lags.
"""

import ast
import copy
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS
from numpy.typing import NDArray

from taufit._base.display import read_only
from taufit._formula.arithmetic import as_float, operate, unwrapping
from taufit._formula.budget import Budget
from taufit._formula.columns import Column, Labels, Mask, either, missing_in, read_column
from taufit._formula.expression import Expression
from taufit._formula.frame import Frame
from taufit._formula.functions import FUNCTIONS, HANDLE_MISSING, Categorical, is_own
from taufit._formula.rows import agree, bare, columns_of, is_by_row, is_data, telling_rows
from taufit._formula.series import (
    ROW,
    as_series,
    as_untyped,
    comparable,
    conform,
    to_held,
    type_of,
)
from taufit._formula.syntax import OPERATORS, place
from taufit._input.frames import pandas_values

# These give each row a value from that row alone, as NumPy's ufuncs do.
_ROW_BY_ROW = (Categorical, FUNCTIONS["I"], FUNCTIONS["lag"], abs, round, np.where, np.clip)
_ROW_BY_ROW_METHODS = ("isin", "isna", "notna", "between", "abs")


def value_of(
    expression: Expression,
    frame: Frame,
    learn: bool,
    labels: bool,
    budget: Budget | None,
    response: bool,
) -> tuple[Any, Mask | None]:
    """Return a factor's value, and the rows that are missing even if the value does not show it."""
    tree = expression.syntax.tree
    if budget:
        budget.spend(frame.rows)
    if isinstance(tree, ast.Name):
        return _column(expression, frame, tree.id, learn, labels), None
    evaluation = _Evaluation(expression, frame, learn, budget)
    # The log of a negative number is NaN, and the row then counts as incomplete.
    with np.errstate(all="ignore"):
        try:
            value = evaluation.value(tree)
        except MemoryError:
            raise
        except Exception as error:
            if error is evaluation.bad_column:
                raise
            raise ValueError(f"the term {expression.text} cannot be evaluated: {error}") from error
        if learn and evaluation.doubtful and not response:
            evaluation.require_row_by_row(value)
    return value, evaluation.missing()


def _column(expression: Expression, frame: Frame, name: str, learn: bool, labels: bool) -> Column:
    """Return a column that is a factor as it stands."""
    types = {} if expression.types is None else expression.types
    if not learn and name in types:
        what = frame.describe(name)
        return read_column(conform(as_series(frame.held(name)), types[name], what), what, labels)
    column = frame.column(name)
    if labels and not isinstance(column, Labels):
        column = frame.column(name, labels)
    if learn and isinstance(column, Labels) and _depends_on_type(column):
        types[name] = type_of(frame.held(name))
    return column


def _depends_on_type(labels: Labels) -> bool:
    """Say whether new data must be brought to the fitted type before its levels can be found."""
    return not labels.declared and (labels.dates or labels.values.dtype == np.float32)


class _Evaluation:
    """One walk over an expression's tree."""

    def __init__(
        self, expression: Expression, frame: Frame, learn: bool, budget: Budget | None = None
    ) -> None:
        self.expression, self.frame, self.learn, self.budget = expression, frame, learn, budget
        self.syntax = syntax = expression.syntax
        self.index = frame.index
        self.handles_missing = not HANDLE_MISSING.isdisjoint((*syntax.called, *syntax.attributes))
        # The columns that have been read, their gaps, and the value of each lag by its place.
        self.arrays: dict[str, Any] = {}
        self.gaps: dict[str, Mask | None] = {}
        self.lags: dict[str, Any] = {}
        # Whether something was met that may mix rows, or that has its own rows.
        self.doubtful = any(
            isinstance(v, (pd.Series, np.ndarray)) for v in expression.bound.values()
        )
        # The error from reading a column, which names its cause already.
        self.bad_column: Exception | None = None

    def missing(self) -> Mask | None:
        """Return the rows in which a column that the term reads, or a lag, is missing."""
        if self.handles_missing or (self.lags and self.expression.types is None):
            return None
        gaps = [
            self.gaps[name] if name in self.gaps else missing_in(self.frame.column(name))
            for name in self.expression.columns
            if name in self.syntax.unlagged
        ]
        gaps += (_gaps(column) for lag in self.lags.values() for column in columns_of(lag).values())
        return reduce(either, gaps, None)

    def require_row_by_row(self, value: Any) -> None:
        """Raise unless the term, and what each lag is taken of, is the same on a few rows alone."""
        self.learn = False
        values = {self.syntax.tree: value}
        for call in self.syntax.lags:
            lagged = [call.func.value] if isinstance(call.func, ast.Attribute) else call.args[:1]
            for node in lagged if place(call) in self.lags else ():
                if is_by_row(inner := self.value(node), self.frame.rows):
                    values[node] = inner
        for node, whole in values.items():
            columns = columns_of(whole)
            if not all(_is_in_order(column, self.frame.rows) for column in columns.values()):
                continue  # the caller has a better error for that
            first = list(columns.values())[:1]
            for rows in telling_rows([*self.arrays.values(), *first], self.frame.rows):
                try:
                    same = agree(columns, columns_of(_Sample(self, rows).value(node)), rows)
                except Exception:
                    same = False
                if not same:
                    raise ValueError(
                        f"the term {self.expression.text} gives a row a value that depends on the "
                        "other rows, so new data could not be predicted. Make it a column of the "
                        "frame, or write it with summaries and lags, which a fit understands: "
                        "x - x.mean(), g.map(x.groupby(g).mean()), "
                        "np.digitize(x, x.quantile([0.25, 0.75])) or x - lag(x)"
                    )

    def column(self, name: str) -> pd.Series:
        if name not in self.arrays:
            try:
                self.arrays[name] = self.typed(name)
            except (TypeError, ValueError) as error:
                self.bad_column = error
                raise
            if self.budget:
                self.budget.credit(self.arrays[name])
        if self.budget:
            self.budget.spend(self.frame.rows)
        # A function that writes to its argument must change neither the frame nor other terms.
        array = self.arrays[name]
        writable = (
            self.expression.bound or self.syntax.attributes or not isinstance(array, np.ndarray)
        )
        return as_series(array.copy() if writable else read_only(array.view()), self.index, name)

    def typed(self, name: str) -> Any:
        """Return the array of a column in its fitted type, and note its gaps."""
        array, types = self.frame.held(name), self.expression.types
        self.gaps[name] = gaps = _gaps(array)
        if types is None:
            return pandas_values(as_untyped(as_series(array), self.frame.is_arrow(name)))
        if self.learn:
            types[name] = type_of(array)
        fitted = types.get(name)
        if (
            self.learn
            or fitted is None
            or (isinstance(array, np.ndarray) and array.dtype is fitted)
        ):
            return array
        series = as_series(array)
        whole = getattr(fitted, "kind", "O") in "bi"
        if whole and gaps is not None and not (self.handles_missing or self.syntax.lags):
            # These rows give NaN anyway, and must not turn the integers of the others into floats.
            series = series.ffill().bfill()
        return pandas_values(conform(series, fitted, self.frame.describe(name)))

    def value(self, node: ast.expr) -> Any:
        if not isinstance(node, (ast.Call, ast.Subscript, ast.Attribute)):
            return self.compute(node)
        summaries = self.expression.summaries
        if place(node) in summaries:
            return summaries[place(node)]
        doubtful = self.doubtful
        value = self.compute(node)
        if self.learn and self.is_summary(node, value):
            for inner in ast.walk(node):
                if isinstance(inner, ast.expr):
                    summaries.pop(place(inner), None)
            summaries[place(node)] = copy.deepcopy(value)
            self.doubtful = doubtful or not pd.api.types.is_scalar(value)
        elif node in self.syntax.lags:
            self.lags[place(node)] = value
        return value

    def is_summary(self, node: ast.expr, value: Any) -> bool:
        """Say whether this came from the columns, but has no value for each row."""
        if not is_data(value) or is_by_row(value, self.frame.rows):
            return False
        names = (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
        return any(name in self.expression.columns for name in names)

    def compute(self, node: ast.expr) -> Any:
        value = self.value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self.expression.columns:
                return self.column(name)
            case ast.Name(name):
                return self.expression.named(name)
            case ast.Attribute(owner, attribute):
                self.doubtful |= not _is_plain_attribute(node)
                return self.attribute(value(owner), attribute)
            case ast.Subscript(owner, index):
                self.doubtful = True
                return self.apply(operator.getitem, value(owner), value(index))
            case ast.Slice(lower, upper, step):
                return slice(*(end and value(end) for end in (lower, upper, step)))
            case ast.UnaryOp(op, operand):
                return self.operate(op, value(operand))
            case ast.BinOp(left, op, right):
                return self.operate(op, value(left), value(right))
            case ast.Compare(left, ops, others):
                sides = [value(left), *map(value, others)]
                tests = (
                    self.apply(OPERATORS[type(op)], comparable(a, b), comparable(b, a))
                    for op, a, b in zip(ops, sides, sides[1:], strict=False)
                )
                return reduce(lambda a, b: self.apply(operator.and_, a, b), tests)
            case ast.List(items):
                return list(map(value, items))
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.Dict(keys, items) if all(keys):
                return {key and value(key): value(v) for key, v in zip(keys, items, strict=True)}
            case ast.Call(_, _, keywords) if all(keyword.arg for keyword in keywords):
                return self.call(node)
        raise ValueError("formulas do not unpack with **")

    def attribute(self, owner: Any, name: str) -> Any:
        if self.budget:
            self.budget.admit_attribute(owner, name)
        return getattr(owner, name)

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        if self.budget:
            self.budget.admit(function, operands, {})
        return function(*operands)

    def operate(self, op: ast.AST, *operands: Any) -> Any:
        if self.budget:
            # Python's integers have no limit, so the large ones go on as floats.
            operands = tuple(
                float(v) if type(v) is int and abs(v) >= 2**63 else v for v in operands
            )
            self.budget.admit(OPERATORS[type(op)], operands, {})
        self.doubtful |= any(isinstance(one, (list, tuple, range)) for one in operands)
        return operate(op, *operands)

    def call(self, node: ast.Call) -> Any:
        owners: list[Any] = []
        match node.func:
            case ast.Name(name):
                function = self.expression.named(name)
            case ast.Attribute(owner, method):
                owners = [self.value(owner)]
                function = self.attribute(owners[0], method)
            case _:
                function = self.value(node.func)
        function = Categorical if function is TRANSFORMS["C"] else function
        options = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        match node.args:
            case [ast.Name(name), *rest] if (
                function is Categorical
                and node is self.syntax.tree
                and name in self.expression.columns
            ):
                labels = _column(self.expression, self.frame, name, self.learn, True)
                self.gaps[name] = None
                return Categorical(labels, *map(self.value, rest), **options)
        arguments = list(map(self.value, node.args))
        stateful = getattr(function, "__is_stateful_transform__", False)
        states = self.expression.states
        if stateful:
            state = (
                states.setdefault(place(node), {}) if self.learn else states.get(place(node), {})
            )
        own = not stateful and is_own(function)
        if self.budget and not own:
            self.budget.admit(function, arguments, options, owners, state if stateful else None)
        if stateful:
            if place(node) not in states:
                raise ValueError("what it learnt from the fitted rows was not saved")
            return _transform(function, arguments, options, state)
        plain = _is_ufunc(function) or any(function is one for one in _ROW_BY_ROW)
        self.doubtful |= not (
            plain
            or (owners and _is_plain_method(owners[0], method, [*arguments, *options.values()]))
        )
        if node in self.syntax.lags:
            return _held(function(*arguments, **options), self.index)
        count, first = len(arguments), len(owners)

        def called(*operands: Any) -> Any:
            target = getattr(operands[0], method) if owners else function
            named = dict(zip(options, operands[first + count :], strict=True))
            return target(*operands[first : first + count], **named)

        return unwrapping(called, [*owners, *arguments, *options.values()], own)


class _Sample(_Evaluation):
    """The evaluation of some of the rows alone. Their lags are those that they had in the whole."""

    def __init__(self, whole: _Evaluation, rows: NDArray[np.intp]) -> None:
        super().__init__(whole.expression, whole.frame, learn=False)
        self.whole, self.rows = whole, rows
        self.index = pd.RangeIndex(len(rows), name=ROW)

    def typed(self, name: str) -> Any:
        return self.frame.held(name).take(self.rows)

    def value(self, node: ast.expr) -> Any:
        if node in self.syntax.lags and place(node) in self.whole.lags:
            return self.whole.lags[place(node)].take(self.rows).set_axis(self.index)
        return super().value(node)


def _gaps(column: Any) -> Mask | None:
    gaps = np.asarray(pd.isna(column))
    return gaps if np.count_nonzero(gaps) else None


def _held(lagged: Any, index: pd.Index) -> Any:
    """Return a lagged column as one with gaps is held. pandas makes objects of lagged booleans."""
    if not _is_in_order(lagged, len(index)):
        return lagged
    return as_series(to_held(lagged, "a lag", False), index)


def _is_in_order(column: Any, rows: int) -> bool:
    ordered = not isinstance(column, pd.Series) or column.index.is_monotonic_increasing
    return bool(ordered and np.shape(bare(column)) == (rows,))


def _is_plain_attribute(node: ast.Attribute) -> bool:
    match node:
        case ast.Attribute(_, "dt") | ast.Attribute(
            ast.Attribute(_, "dt") | ast.Name("np" | "contr")
        ):
            return True
    return False


def _is_plain_method(owner: Any, name: str, arguments: list[Any]) -> bool:
    constants = not any(isinstance(one, (pd.Series, np.ndarray)) for one in arguments)
    return isinstance(owner, pd.Series) and name in _ROW_BY_ROW_METHODS and constants


def _is_ufunc(function: Any) -> bool:
    return isinstance(function, np.ufunc) and function.signature is None


def _transform(function: Any, arguments: list[Any], options: dict[str, Any], state: Any) -> Any:
    """Apply a transform that learns from the data, so that one bad row spoils no other."""
    data, *others = arguments
    data = as_float(data)
    x = np.asarray(data)
    if x.ndim != 1 or x.dtype.kind != "f" or (finite := np.isfinite(x)).all():
        value = function(data, *others, _state=state, **options)
    elif not finite.any():
        return x
    else:

        def spread(part: Any) -> Any:
            whole = np.empty((len(x), *np.shape(part)[1:]), np.result_type(np.asarray(part), x))
            whole.T[...] = x
            whole[finite] = part
            return whole

        part = function(x[finite], *others, _state=state, **options)
        whole = {k: spread(v) for k, v in part.items()} if isinstance(part, dict) else spread(part)
        value = FactorValues(whole, getattr(part, "__formulaic_metadata__", None))
    if function in (FUNCTIONS["cr"], FUNCTIONS["cc"]) and state["constraints"] is None:
        # These columns sum to 1, so one must go beside an intercept.
        return FactorValues(value, spans_intercept=True, drop_field=1)
    return value
