"""The value of one factor's syntax tree. A fit keeps each summary of the rows that it meets."""

import ast
import copy
import operator
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from taufit._base.display import read_only
from taufit._formula.arithmetic import operate, unwrapping
from taufit._formula.budget import Budget
from taufit._formula.columns import Column
from taufit._formula.expression import Expression
from taufit._formula.functions import ON_ARRAYS, Categorical, is_own
from taufit._formula.series import as_series, beside_times, row_index, to_held
from taufit._formula.smooth_calls import s, te
from taufit._formula.syntax import OPERATORS, place
from taufit._formula.transforms import transform
from taufit._formula.values import is_by_row, is_data, is_in_order

# With these, unlike float32, it does not matter that pandas makes NumPy's scalars into Python's.
_WIDE = (np.dtype(np.float64), np.dtype(np.int64))


class Evaluation:
    """One walk over an expression's tree, given the ``arrays`` of its columns.

    If the term only takes a column as a factor, that column is given as ``labels``.

    Attributes
    ----------
    lags : dict
        The value of each call that moves values between rows.
    on_arrays : bool
        Whether pandas would only hand the columns on to NumPy, so that they need not be series.
    """

    def __init__(
        self,
        expression: Expression,
        rows: int,
        arrays: dict[str, Any],
        learn: bool,
        budget: Budget | None = None,
        labels: Column | None = None,
    ) -> None:
        self.expression, self.rows, self.arrays = expression, rows, arrays
        self.learn, self.budget, self.labels = learn, budget, labels
        self.syntax = syntax = expression.syntax
        self.lags: dict[ast.Call, Any] = {}
        self.on_arrays = (
            syntax.arithmetic
            and not expression.bound
            and ON_ARRAYS.issuperset((*syntax.called, *syntax.attributes))
            and all(type(one) is np.ndarray and one.dtype in _WIDE for one in arrays.values())
        )

    @cached_property
    def index(self) -> pd.RangeIndex:
        """The index of every column."""
        return row_index(self.rows)

    def _column(self, name: str) -> Any:
        if self.budget:
            self.budget.spend(self.rows)
        array = self.arrays[name]
        # A function that writes to its argument must change neither the frame nor other terms.
        if self.on_arrays:
            return read_only(array.view())
        writable = (
            self.expression.bound or self.syntax.attributes or not isinstance(array, np.ndarray)
        )
        return as_series(array.copy() if writable else read_only(array.view()), self.index, name)

    def value(self, node: ast.expr) -> Any:
        """Return the value of a part of the tree."""
        if self.on_arrays or not isinstance(node, (ast.Call, ast.Subscript, ast.Attribute)):
            return self._compute(node)
        summaries = self.expression.summaries
        if place(node) in summaries:
            return summaries[place(node)]
        if node in self.lags:
            return self.lags[node]
        value = self._compute(node)
        if self.learn and self._is_summary(node, value):
            for inner in ast.walk(node):
                if isinstance(inner, ast.expr):
                    summaries.pop(place(inner), None)
            summaries[place(node)] = copy.deepcopy(value)
        elif isinstance(node, ast.Call) and node in self.syntax.lags:
            if is_in_order(value, self.rows):
                # pandas makes objects of lagged booleans, unlike any other column with gaps.
                value = as_series(to_held(value, "a lag", False), self.index)
            self.lags[node] = value
        return value

    def _is_summary(self, node: ast.expr, value: Any) -> bool:
        """Say whether this came from the columns, but has no value for each row."""
        if not is_data(value) or is_by_row(value, self.rows):
            return False
        names = (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
        return any(name in self.expression.columns for name in names)

    def _compute(self, node: ast.expr) -> Any:
        value = self.value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self.expression.columns:
                return self._column(name)
            case ast.Name(name):
                return self.expression.named(name)
            case ast.Attribute(owner, attribute):
                return self._attribute(value(owner), attribute)
            case ast.Subscript(owner, index):
                return self._apply(operator.getitem, value(owner), value(index))
            case ast.Slice(lower, upper, step):
                return slice(*(end and value(end) for end in (lower, upper, step)))
            case ast.UnaryOp(op, operand):
                return self._operate(op, value(operand))
            case ast.BinOp(left, op, right):
                return self._operate(op, value(left), value(right))
            case ast.Compare(left, ops, others):
                sides = [value(left), *map(value, others)]
                tests = (
                    self._apply(OPERATORS[type(op)], *beside_times([a, b]))
                    for op, a, b in zip(ops, sides, sides[1:], strict=False)
                )
                return reduce(lambda a, b: self._apply(operator.and_, a, b), tests)
            case ast.List(items):
                return list(map(value, items))
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.Dict(keys, items) if all(keys):
                return {key and value(key): value(v) for key, v in zip(keys, items, strict=True)}
            case ast.Call(_, _, keywords) if all(keyword.arg for keyword in keywords):
                return self._call(node)
        raise ValueError("formulas do not unpack with **")

    def _attribute(self, owner: Any, name: str) -> Any:
        if self.budget:
            self.budget.admit_attribute(owner, name)
        return getattr(owner, name)

    def _apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        if self.budget:
            self.budget.admit(function, operands, {})
        return function(*operands)

    def _operate(self, op: ast.AST, *operands: Any) -> Any:
        if self.budget:
            # Python's integers have no limit, so the large ones go on as floats.
            operands = tuple(
                float(v) if type(v) is int and abs(v) >= 2**63 else v for v in operands
            )
            self.budget.admit(OPERATORS[type(op)], operands, {})
        return operate(op, *beside_times(list(operands)))

    def _call(self, node: ast.Call) -> Any:
        owners: list[Any] = []
        match node.func:
            case ast.Name(name):
                function = self.expression.named(name)
            case ast.Attribute(owner, method):
                owners = [self.value(owner)]
                function = self._attribute(owners[0], method)
            case _:
                function = self.value(node.func)
        function = Categorical if function is TRANSFORMS["C"] else function
        if (function is s or function is te) and node is not self.syntax.tree:
            raise ValueError(f"{function.__name__}(...) must be a term of its own")
        options = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if self.labels is not None and node is self.syntax.tree:
            return Categorical(self.labels, *map(self.value, node.args[1:]), **options)
        arguments = list(map(self.value, node.args))
        if getattr(function, "__is_stateful_transform__", False):
            states = self.expression.states
            state = states.setdefault(place(node), {}) if self.learn else states.get(place(node))
            if state is None:
                raise ValueError("what it learnt from the fitted rows was not saved")
            if self.budget:
                self.budget.admit(function, arguments, options, owners, state)
            return transform(function, arguments, options, state)
        own = not self.on_arrays and is_own(function)
        if self.budget and not own:
            self.budget.admit(function, arguments, options, owners)
        if node in self.syntax.lags or function is s or function is te:
            return function(*arguments, **options)
        operands = [*owners, *arguments, *options.values()]
        first, count = len(owners), len(arguments)

        def called(*operands: Any) -> Any:
            target = getattr(operands[0], method) if owners else function
            named = dict(zip(options, operands[first + count :], strict=True))
            return target(*operands[first : first + count], **named)

        return unwrapping(called, operands if own else beside_times(operands), own)
