"""The user's function: how it takes x, how it is called, and how it is saved."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_choice
from taufit._base.display import read_only
from taufit._base.extras import import_extra
from taufit._base.records import Reading, typed
from taufit._base.types import Floats
from taufit._input.data import Table
from taufit._input.finite import finite_columns
from taufit._model.schema import Schema

# The forms in which f takes x: (n,), (n, k), (k, n), or a pandas frame.
_LAYOUTS = ("vector", "rows", "columns", "frame")


class Function(NamedTuple):
    """``f(x, *parameters)``, with what is known of its x."""

    # The callable. JSON holds its name.
    f: Any
    layout: str
    # The columns of x. This is a list of one, so that it is saved apart from the parameters' own.
    inputs: list[Schema]

    @property
    def name(self) -> str:
        """The name of the callable, or "f" if it has none."""
        name = str(getattr(self.f, "__name__", ""))
        return name if name.isidentifier() else "f"

    def by_row(self, x: Any) -> Any:
        """Return new data with a row for each point, if it has the form of ``curve_fit``."""
        turned = self.layout == "columns" and np.ndim(x) == 2 and len(x) == self.inputs[0].width
        return np.transpose(x) if turned else x

    def on(self, x: Table, names: list[str]) -> "Evaluator":
        """Return the function at these rows. It gets a float64 copy that it cannot change."""
        columns = read_only(np.array(finite_columns(x.dense()), np.float64))
        argument: Any = columns if self.layout == "columns" else columns.T
        if self.layout == "vector":
            argument = columns[0]
        elif self.layout == "frame":
            pandas = import_extra("pandas", "formula", "A function of a data frame")
            argument = pandas.DataFrame(argument, columns=self.inputs[0].columns, copy=False)
        return Evaluator(self.f, argument, x.rows, names)

    def packed(self, as_text: bool) -> "Function":
        """Return what is saved."""
        return self._replace(f=self.name) if as_text else self

    def unpacked(self, reading: Reading) -> "Function":
        """Return the function that was saved, with the callable from the context."""
        as_choice(self.layout, "layout", _LAYOUTS)
        if len(self.inputs) != 1:
            raise ValueError("inputs must describe one table")
        if not reading.from_text:
            return self
        if not callable(found := reading.context.get(typed(self.f, str, "f"))):
            raise NameError(name=self.f)
        return self._replace(f=found)


class Evaluator(NamedTuple):
    """A function and its x, so that only the parameters are left to give."""

    f: Callable[..., Any]
    x: Any
    rows: int
    # The names of the parameters.
    names: list[str]

    def values(self, parameters: Floats) -> Floats:
        """Return f at each row. The values may not be finite."""
        found = self.call(self.f, "f", parameters)
        if found.shape not in ((), (self.rows,), (self.rows, 1), (1, self.rows)):
            raise ValueError(
                f"f must return a value for each of the {self.rows:,} rows, but returned shape "
                f"{found.shape}"
            )
        return np.broadcast_to(found.reshape(-1), self.rows)

    def trial(self, parameters: Floats) -> Floats | None:
        """Return f at a point that the search chose, or None if it is not finite there."""
        try:
            values = self.values(parameters)
        except OverflowError:
            # This is how `math` says infinity.
            return None
        return values if np.isfinite(values).all() else None

    def call(self, function: Callable[..., Any], name: str, parameters: Floats) -> Floats:
        """Return a copy of what one of the user's callables returns, as floats."""
        try:
            # Trial points overflow as a matter of course, and each caller checks the values.
            with np.errstate(all="ignore"):
                returned = function(self.x, *parameters)
        except Exception as error:
            error.add_note(f"{name} raised this at {self.described(parameters)}")
            raise
        if (found := np.asarray(returned)).dtype.kind not in "biuf":
            what = "None" if returned is None else f"values of type {found.dtype}"
            raise TypeError(f"{name} must return real numbers, but returned {what}")
        return found.astype(np.float64)

    def described(self, parameters: Floats) -> str:
        """Return a point as text, for errors."""
        pairs = zip(self.names, parameters, strict=True)
        return ", ".join(f"{name} = {value:.6g}" for name, value in pairs)
