"""Evaluation of one factor, with what it learnt from the training rows."""

import ast
import copy
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues

from taufit._formula.columns import Mask, either, missing_in, to_operand
from taufit._formula.frame import Frame
from taufit._formula.functions import FUNCTIONS, HANDLE_MISSING, TAKE_ARRAYS, Categorical
from taufit._formula.syntax import OPERATORS, Syntax, read


@dataclass(frozen=True)
class Module:
    """A module by its name, since modules cannot be pickled."""

    name: str


@dataclass
class Expression:
    """A factor's text, with all that its names stood for when it was fitted.

    Attributes
    ----------
    text : str
    columns : list of str
        The names that have a value for each row.
    bound : dict
        The constants and functions taken from the caller's scope.
    states, summaries : dict
        What a call learnt, by its place in the text: the knots of ``bs(x)`` or the centre of
        ``scale(x)``, and the value of a summary such as ``x.mean()``.
    """

    text: str
    columns: list[str]
    bound: dict[str, Any]
    states: dict[str, dict[str, Any]]
    summaries: dict[str, Any]

    @classmethod
    def bind(cls, text: str, frame: Frame, scope: Mapping[str, Any]) -> Self:
        """Look each name up in the frame, then in the scope, then among the formula functions."""
        syntax = read(text, frame.names)
        self = cls(text, [], {}, {}, {})
        for name in syntax.called:
            if callable(function := scope.get(name)) and function is not FUNCTIONS.get(name):
                self.bound[name] = function
            elif name not in FUNCTIONS:
                raise ValueError(f"the term {text} calls {name!r}, which is not a known function")
        for name in syntax.values:
            if name in frame.names:
                self.columns.append(name)
            elif name in scope:
                self._bind_value(name, scope[name], frame)
            elif name not in FUNCTIONS:
                raise frame.no_column(name, ", and no variable has that name")
        if not self.columns:
            if isinstance(syntax.tree, ast.Name):
                more = ", and the variable of that name does not have a value for each row"
                raise frame.no_column(syntax.tree.id, more)
            raise ValueError(f"the term {text} uses no column of {frame.name}")
        return self

    def _bind_value(self, name: str, value: Any, frame: Frame) -> None:
        shape = (len(value),) if isinstance(value, (list, tuple)) else getattr(value, "shape", ())
        if isinstance(value, ModuleType):
            if value is not FUNCTIONS.get(name):
                self.bound[name] = Module(value.__name__)
        elif shape == (frame.rows,):
            frame.add(name, value)
            self.columns.append(name)
        elif isinstance(shape, tuple) and shape[:1] == (frame.rows,):
            raise ValueError(
                f"the term {self.text} uses the table {name!r}, which new data could not replace; "
                f"put its columns in {frame.name} and name them"
            )
        else:
            # A copy, so that predictions do not follow later changes to the variable.
            self.bound[name] = value if callable(value) else copy.deepcopy(value)

    @property
    def syntax(self) -> Syntax:
        """The parsed text."""
        return read(self.text, self.columns)

    @property
    def is_column(self) -> bool:
        """Whether the text is only a column's name."""
        return isinstance(self.syntax.tree, ast.Name)

    @property
    def name(self) -> str:
        """The text, without the quotes of a lone name."""
        tree = self.syntax.tree
        return tree.id if isinstance(tree, ast.Name) and self.text[0] == "`" else self.text

    def evaluate(self, frame: Frame, learn: bool, labels: bool) -> tuple[Any, Mask | None]:
        """Return the value, and the rows that are missing even if the value does not show it."""
        syntax = self.syntax
        if isinstance(syntax.tree, ast.Name):
            return frame.column(syntax.tree.id, labels), None
        columns = list(map(frame.column, self.columns))
        try:
            # The log of a negative number is NaN, and the row then counts as incomplete.
            with np.errstate(all="ignore"):
                value = _Evaluation(self, frame, learn).value(syntax.tree)
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"the term {self.text} cannot be evaluated: {error}") from error
        if HANDLE_MISSING.intersection((*syntax.called, *syntax.attributes)):
            return value, None
        return value, reduce(either, map(missing_in, columns), None)


def _place(node: ast.expr) -> str:
    return f"{node.col_offset}:{node.end_col_offset}"


class _Evaluation:
    """One walk over an expression's tree."""

    def __init__(self, expression: Expression, frame: Frame, learn: bool) -> None:
        self.expression, self.frame, self.learn = expression, frame, learn
        syntax = expression.syntax
        own = "np" in expression.columns or expression.bound
        self.bare = syntax.arithmetic and not own and TAKE_ARRAYS.issuperset(syntax.called)

    def value(self, node: ast.expr) -> Any:
        if not isinstance(node, (ast.Call, ast.Subscript, ast.Attribute)):
            return self.compute(node)
        summaries = self.expression.summaries
        if _place(node) in summaries:
            return summaries[_place(node)]
        value = self.compute(node)
        if self.learn and self.is_summary(node, value):
            for inner in ast.walk(node):
                if isinstance(inner, ast.expr):
                    summaries.pop(_place(inner), None)
            summaries[_place(node)] = np.array(value) if np.ndim(value) else value
        return value

    def is_summary(self, node: ast.expr, value: Any) -> bool:
        """Say whether this came from the columns, but has no value for each row."""
        if not isinstance(value, (int, float, np.number, pd.Timestamp, np.ndarray, pd.Series)):
            return False
        if np.shape(value)[:1] == (self.frame.rows,):
            return False
        names = (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
        return any(name in self.expression.columns for name in names)

    def compute(self, node: ast.expr) -> Any:
        value = self.value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self.expression.columns:
                return to_operand(self.frame.column(name), self.bare)
            case ast.Name(name):
                return self.named(name)
            case ast.Attribute(owner, attribute):
                return getattr(value(owner), attribute)
            case ast.Subscript(owner, index):
                return value(owner)[value(index)]
            case ast.Slice(lower, upper, step):
                return slice(*(end and value(end) for end in (lower, upper, step)))
            case ast.UnaryOp(op, operand):
                return _operate(op, value(operand))
            case ast.BinOp(left, op, right):
                return _operate(op, value(left), value(right))
            case ast.Compare(left, ops, others):
                sides = [value(left), *map(value, others)]
                tests = (OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops))
                return reduce(operator.and_, tests)
            case ast.List(items):
                return list(map(value, items))
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.Dict(keys, items) if all(keys):
                return {key and value(key): value(v) for key, v in zip(keys, items, strict=True)}
            case ast.Call(_, _, keywords) if all(keyword.arg for keyword in keywords):
                return self.call(node)
        raise ValueError("formulas do not unpack with **")

    def named(self, name: str) -> Any:
        value = self.expression.bound[name] if name in self.expression.bound else FUNCTIONS[name]
        return import_module(value.name) if isinstance(value, Module) else value

    def call(self, node: ast.Call) -> Any:
        target = node.func
        function = self.named(target.id) if isinstance(target, ast.Name) else self.value(target)
        options = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        match node.args:
            case [ast.Name(name), *rest] if (
                function is Categorical and name in self.expression.columns
            ):
                labels = isinstance(self.frame.column(name), np.ndarray)
                return Categorical(
                    self.frame.column(name, labels), *map(self.value, rest), **options
                )
        arguments = list(map(self.value, node.args))
        if not getattr(function, "__is_stateful_transform__", False):
            return function(*arguments, **options)
        states = self.expression.states
        state = states.setdefault(_place(node), {}) if self.learn else states[_place(node)]
        value = _on_finite_rows(function, *arguments, _state=state, **options)
        if function in (FUNCTIONS["cr"], FUNCTIONS["cc"]) and state["constraints"] is None:
            # These columns sum to 1, so one must go beside an intercept.
            return FactorValues(value, spans_intercept=True, drop_field=1)
        return value


def _operate(op: ast.AST, *operands: Any) -> Any:
    logical = isinstance(op, (ast.BitAnd, ast.BitOr, ast.Invert))
    return OPERATORS[type(op)](*map(_as_truth if logical else _as_count, operands))


def _as_count(value: Any) -> Any:
    # In NumPy, True + True is True.
    return value.astype(np.float64) if getattr(value, "dtype", None) == np.bool_ else value


def _as_truth(value: Any) -> Any:
    # Booleans with a missing value have been read as floats.
    if getattr(value, "dtype", None) != np.float64:
        return value
    if not ((value == 0) | (value == 1) | np.isnan(value)).all():
        raise ValueError("&, | and ~ take true and false; put comparisons in parentheses")
    return value == 1


def _on_finite_rows(transform: Any, data: Any, /, *arguments: Any, **options: Any) -> Any:
    """Apply a transform that learns from the data, so that one bad row spoils no other."""
    if np.ndim(data) != 1 or (x := np.asarray(data)).dtype.kind != "f":
        return transform(data, *arguments, **options)
    if (finite := np.isfinite(x)).all():
        return transform(data, *arguments, **options)
    if not finite.any():
        return x

    def spread(part: Any) -> Any:
        whole = np.empty((len(x), *np.shape(part)[1:]))
        whole.T[...] = x
        whole[finite] = part
        return whole

    value = transform(x[finite], *arguments, **options)
    whole = {k: spread(v) for k, v in value.items()} if isinstance(value, dict) else spread(value)
    return FactorValues(whole, getattr(value, "__formulaic_metadata__", None))
