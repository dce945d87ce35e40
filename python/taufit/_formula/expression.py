"""One factor's text, with what it learnt from the training rows."""

import ast
import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, Self

from formulaic.transforms import TRANSFORMS

from taufit._formula.frame import Frame
from taufit._formula.functions import FUNCTIONS, Categorical
from taufit._formula.syntax import Syntax, read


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
    types : dict or None
        The fitted type of each column that new data must be brought to. It is None in a fit from
        taufit 0.1.0, which goes on reading its columns as it did.
    mixing : bool or callable
        `mixes_rows`, or the test that decides it. The test holds a few rows, and is never saved.
    """

    text: str
    columns: list[str]
    bound: dict[str, Any]
    states: dict[str, dict[str, Any]]
    summaries: dict[str, Any]
    types: dict[str, Any] | None = None
    mixing: bool | Callable[[], bool] = False

    @classmethod
    def bind(cls, text: str, frame: Frame, scope: Mapping[str, Any]) -> Self:
        """Look each name up in the frame, then in the scope, then among the formula functions."""
        syntax = read(text, frame.names)
        self = cls(text, [], {}, {}, {}, {})
        self.syntax = syntax
        for name in syntax.called:
            if callable(function := scope.get(name)) and not _is_built_in(name, function):
                self.bound[name] = function
            elif name not in FUNCTIONS:
                raise ValueError(f"the term {text} calls {name!r}, which is not a known function")
        for name in syntax.values:
            if name in frame.names:
                self.columns.append(name)
            elif name in scope:
                self._bind_value(name, scope[name], frame)
            elif name not in FUNCTIONS or name in ("s", "te"):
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

    def as_dict(self) -> dict[str, Any]:
        """Return the fields, with none of this package's classes among them."""
        modules = {k: one.name for k, one in self.bound.items() if isinstance(one, Module)}
        bound = {name: one for name, one in self.bound.items() if name not in modules}
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**state, "bound": bound, "modules": modules, "mixing": self.mixes_rows()}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Return the expression that gave `as_dict`."""
        modules = {name: Module(module) for name, module in state["modules"].items()}
        self = cls(**{field.name: state[field.name] for field in fields(cls)})
        self.bound = self.bound | modules
        return self

    def mixes_rows(self) -> bool:
        """Say whether a row's value depends on the other rows, apart from summaries and lags."""
        if callable(mixing := self.mixing):
            self.mixing = mixing = mixing()
        return mixing

    def named(self, name: str) -> Any:
        """Return what a name that is not a column stands for."""
        value = self.bound[name] if name in self.bound else FUNCTIONS[name]
        return import_module(value.name) if isinstance(value, Module) else value

    @cached_property
    def syntax(self) -> Syntax:
        """The parsed text."""
        return read(self.text, self.columns)

    @property
    def is_column(self) -> bool:
        """Whether the text is only a column's name."""
        return isinstance(self.syntax.tree, ast.Name)

    @property
    def is_labelled_column(self) -> bool:
        """Whether the text only takes a column as a factor, as ``C(year)`` does."""
        match self.syntax.tree:
            case ast.Call(ast.Name(function), [ast.Name(name), *_]) if name in self.columns:
                called = self.bound.get(function, FUNCTIONS.get(function))
                return called is Categorical or called is TRANSFORMS["C"]
        return False

    @property
    def name(self) -> str:
        """The text, without the quotes of a lone name."""
        tree = self.syntax.tree
        return tree.id if isinstance(tree, ast.Name) and self.text[0] == "`" else self.text


def _is_built_in(name: str, function: Any) -> bool:
    """Say whether the scope holds a formula function itself, or another library's own of it."""
    library = str(getattr(function, "__module__", "")).partition(".")[0]
    return name in FUNCTIONS and (function is FUNCTIONS[name] or library in ("formulaic", "patsy"))
