"""The right-hand side of a formula as a table of numbers, the same way for any frame."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._formula.columns import Level, Mask, Rows, either
from taufit._formula.expression import Expression
from taufit._formula.factor import Discrete, Named, Numeric, evaluate
from taufit._formula.frame import Frame
from taufit._formula.parse import Product
from taufit._input.data import Table
from taufit._memory import allocate

# The core's limit, checked here before a factor with a level for each row fills the memory.
_MAX_COLUMNS = 4096


@dataclass
class Encoding:
    """All that a fitted formula needs to encode new rows. It holds none of the training rows.

    Attributes
    ----------
    formula, response : str
        The whole formula, and the name of its left-hand side.
    factors : list of Expression
    levels : list
        Each factor's levels, or None if it is numeric.
    products : list
        The blocks of columns, in order and without the intercept.
    """

    formula: str
    response: str
    factors: list[Expression]
    levels: list[list[Level] | None]
    products: Sequence[Product]

    @property
    def variables(self) -> list[str]:
        """The columns that a frame must have."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    def encode(self, data: Any, name: str) -> tuple[Table | None, Mask | None]:
        """Return the table of a frame's complete rows, if any, and the mask of the others."""
        frame = Frame(data, name)
        values = [
            evaluate(factor, frame, learn=False, discrete=levels is not None)
            for factor, levels in zip(self.factors, self.levels, strict=True)
        ]
        missing = reduce(either, (value.missing for value in values), None)
        if missing is not None and missing.all():
            return None, missing
        rows = complete(missing)
        for value, levels in zip(values, self.levels, strict=True):
            if isinstance(value, Numeric):
                value.keep(rows)
            elif levels is None:
                raise TypeError(f"{value.name} was numeric in the fit, but is not in {name}")
            else:
                value.keep(rows, levels)
        count = frame.rows if rows is None else len(rows)
        return self.table(values, count, name), missing

    def table(self, values: list[Numeric | Discrete], rows: int, name: str) -> Table:
        """Multiply the factors out. A numeric factor on its own is not copied."""
        widths = [math.prod(values[i].width(r) for i, r in product) for product in self.products]
        if sum(widths) > _MAX_COLUMNS:
            widest = ":".join(values[i].name for i, _ in self.products[int(np.argmax(widths))])
            raise ValueError(
                f"the formula makes {sum(widths):,} columns, {max(widths):,} of them for {widest}, "
                f"and the limit is {_MAX_COLUMNS:,}. A column of text has a level for each value"
            )
        columns_of = cache(lambda i, reduced: values[i].columns(reduced))
        named: Named = []
        for product in self.products:
            named += _interact([columns_of(*factor) for factor in product], rows)
        return Table.of_columns([column for _, column in named], [n for n, _ in named], rows, name)


def complete(missing: Mask | None) -> Rows:
    """Return the rows that are not missing."""
    return None if missing is None else np.flatnonzero(~missing)


def _interact(factors: list[Named], rows: int) -> Named:
    """Return every product of one column from each factor; the first factor varies fastest."""
    if len(factors) == 1:
        return factors[0]
    choices = [choice[::-1] for choice in itertools.product(*factors[::-1])]
    indicators = all(column.dtype == np.bool_ for factor in factors for _, column in factor)
    dtype = np.bool_ if indicators else np.float64
    block: NDArray[Any] = allocate((len(choices), rows), "an interaction", dtype)
    # The core reports a product that overflows.
    with np.errstate(all="ignore"):
        for out, ((_, product), *others) in zip(block, choices, strict=True):
            for _, column in others:
                product = np.multiply(product, column, out=out, dtype=dtype)
    return [
        (":".join(n for n, _ in choice), out) for choice, out in zip(choices, block, strict=True)
    ]
