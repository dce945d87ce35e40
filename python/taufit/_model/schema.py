"""What a model knows of its variables, and how it reads new rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from taufit._base.memory import allocate
from taufit._base.records import Reading
from taufit._base.refusal import refuse
from taufit._base.types import Floats, Mask
from taufit._input.absorb import Absorbed
from taufit._input.data import Table, column_names
from taufit._input.sparse import as_design


class Formula(Protocol):
    """A fitted formula. Naming `_formula`'s own class here would load pandas for every fit."""

    formula: str

    @property
    def variables(self) -> list[str]:
        """The columns that a frame must have."""

    @property
    def lagged(self) -> str | None:
        """A term that takes values from neighbouring rows, if there is one."""

    def encode(
        self, data: Any, name: str, lenient: bool = False
    ) -> tuple[Table | None, Mask | None, list[Absorbed]]:
        """Return the fields of `NewRows`."""


class NewRows(NamedTuple):
    """New data, as the columns that were fitted."""

    # The complete rows, or None if there are none.
    x: Table | None
    # The mask of the other rows, or None if there are none.
    missing: Mask | None
    # The complete rows' labels in each set of effects that a formula names.
    absorbed: list[Absorbed]

    @property
    def rows(self) -> int:
        """The number of rows, complete or not."""
        return len(self.missing) if self.missing is not None else self.x.rows if self.x else 0

    def filled(self, compute: Callable[[Table], Floats], *shape: int) -> Floats:
        """Return ``compute(x)``, of this shape for each row, with NaN at the missing rows."""
        values = np.empty((0, *shape)) if self.x is None else compute(self.x)
        if self.missing is None:
            return values
        out = allocate((len(self.missing), *shape), "the predictions")
        out[self.missing], out[~self.missing] = np.nan, values
        return out


class Schema(NamedTuple):
    """The columns, the response and the number of rows that were fitted."""

    intercept: bool
    # The number of columns of X, and their names if they have any.
    width: int
    columns: list[str] | None
    response: str | None
    rows: int
    # The rows that a formula left out for their missing values.
    incomplete_rows: int = 0
    formula: Formula | None = None

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return ["Intercept"] * self.intercept + column_names(self.columns, self.width)

    def table(self, X: Any) -> Table:
        """Return new data for a model without a formula. It must have the fitted columns."""
        x = as_design(X, "X")
        x.require_columns(self.width, self.columns)
        return x

    def on_dask(
        self,
        predict: Callable[[Any], Any],
        X: Any,
        shape: tuple[int, ...],
        keys: Sequence[str] = (),
    ) -> Any:
        """Return ``predict`` of each partition, lazily. Only the columns in use are read."""
        from taufit._dask.partitions import lazily, only_columns, stand_in

        if self.formula is None:
            self.table(stand_in(X, "X"))
            return lazily(predict, X, shape)
        if term := self.formula.lagged:
            refuse(
                f"the term {term}", "on Dask, where a row's neighbour may be in another partition"
            )
        return lazily(predict, only_columns(X, [*self.formula.variables, *keys], "X"), shape)

    def read(self, X: Any, lenient: bool = False) -> NewRows:
        """Return new data, which must have the fitted columns or the formula's variables.

        If ``lenient``, a row with a level that was not fitted counts as missing.
        """
        if self.formula is None:
            return NewRows(self.table(X), None, [])
        new = NewRows(*self.formula.encode(X, "X", lenient))
        if new.x is not None:
            new.x.require_columns(self.width, self.columns)
        return new

    def packed(self, as_text: bool) -> "Schema":
        """Return the schema with its formula as plain data."""
        if self.formula is None:
            return self
        from taufit._formula import saved

        formula: Any = self.formula
        plain: Any = saved.save(formula) if as_text else formula.as_dict()
        return self._replace(formula=plain)

    def unpacked(self, reading: Reading) -> "Schema":
        """Return the schema that was saved, having checked it."""
        if self.width < 0 or (self.columns is not None and len(self.columns) != self.width):
            raise ValueError("columns and coef differ in length")
        if self.formula is None:
            return self
        from taufit._formula import saved
        from taufit._formula.encoding import Encoding

        plain: Any = self.formula
        if reading.from_text:
            return self._replace(formula=saved.load(plain, reading.context, self.width))
        return self._replace(formula=Encoding.from_dict(plain))
