"""The right-hand side of a formula as a table of numbers, the same way for any frame."""

import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from taufit._base.memory import allocate
from taufit._base.refusal import refuse
from taufit._core import MAX_COLUMNS
from taufit._formula.budget import Budget
from taufit._formula.columns import Level, Mask, Rows, either
from taufit._formula.expression import Expression
from taufit._formula.factor import evaluate, missing_in_any
from taufit._formula.frame import Frame
from taufit._formula.parse import Product
from taufit._formula.smooth import Smooth
from taufit._formula.sparse import SparseTerms
from taufit._formula.variables import Columns, Discrete, Numeric
from taufit._input.absorb import Absorbed
from taufit._input.data import Table
from taufit._input.labels import as_labels

# A table may be sparse if the share of a row that is not zero is at most
# min(_MOST_FILLED, _FILLED_PER_COLUMN * columns), since dense work grows faster with the columns.
_MOST_FILLED, _FILLED_PER_COLUMN = 0.2, 1 / 2000
# With fewer columns, one new row is quicker dense. The rule ignores the number of rows, so that a
# prediction has the same bits whichever rows come with it.
_SPARSE_TO_PREDICT = range(400, sys.maxsize)


@dataclass
class Encoding:
    """All that a fitted formula needs to encode new rows. It saves none of the training rows.

    Attributes
    ----------
    formula, response : str
        The whole formula, and the name of its left-hand side.
    factors : list of Expression
    levels : list
        Each factor's levels, or None if it is numeric.
    products : list
        The blocks of columns, in order and without the intercept.
    absorbed : list
        For each set of fixed effects, the factors whose combinations are its labels.
    saved_width : int or None
        If this was read from JSON, the number of columns that the fit has. It sets the `Budget`.
    """

    formula: str
    response: str
    factors: list[Expression]
    levels: list[list[Level] | None]
    products: Sequence[Product]
    absorbed: Sequence[tuple[int, ...]] = ()
    saved_width: int | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the fields for a pickle, with none of this package's classes among them."""
        return {**vars(self), "factors": [factor.as_dict() for factor in self.factors]}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> "Encoding":
        """Return the encoding that gave `as_dict`."""
        return replace(cls(**state), factors=list(map(Expression.from_dict, state["factors"])))

    @property
    def variables(self) -> list[str]:
        """The columns that a frame must have."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def lagged(self) -> str | None:
        """The first term that takes values from neighbouring rows, if there is one."""
        return next((factor.text for factor in self.factors if factor.syntax.lags), None)

    def encode(
        self, data: Any, name: str, lenient: bool = False, incomplete: Mask | None = None
    ) -> tuple[Table | None, Mask | None, list[Absorbed]]:
        """Return the table of a frame's complete rows, the mask of the others, and the effects.

        The others include those known to be ``incomplete`` and, if ``lenient``, those with a level
        that was not fitted.
        """
        for factor in self.factors:
            if factor.mixes_rows():
                refuse(
                    "prediction",
                    f"for this formula: the term {factor.text} gives a row a value that depends on "
                    "the other rows. Make it a column of the frame, or write it with summaries and "
                    "lags, which a fit understands: x - x.mean(), g.map(x.groupby(g).mean()), "
                    "np.digitize(x, x.quantile([0.25, 0.75])) or x - lag(x)",
                )
        frame = Frame.of(data, name, kept=False, needs=lambda _: self.variables)
        budget = None if self.saved_width is None else Budget(frame.rows, self.saved_width)
        values = [
            evaluate(factor, frame, learn=False, discrete=levels is not None, budget=budget)
            for factor, levels in zip(self.factors, self.levels, strict=True)
        ]
        for value, levels in zip(values, self.levels, strict=True) if lenient else ():
            if isinstance(value, Smooth):
                value.miss_unseen()
            elif isinstance(value, Discrete) and levels is not None:
                value.miss_unseen(levels)
        missing = either(missing_in_any(values), incomplete)
        if missing is not None and missing.all():
            return None, missing, []
        rows = complete(missing)
        for value, levels in zip(values, self.levels, strict=True):
            if isinstance(value, Numeric):
                value.keep(rows)
            elif levels is None:
                raise TypeError(f"{value.name} was numeric in the fit, but is not in {name}")
            else:
                value.keep(rows, levels)
        count = frame.rows if rows is None else len(rows)
        x = self.table(values, count, name, budget, _SPARSE_TO_PREDICT)
        return x, missing, self.labels(values)

    def labels(self, values: list[Numeric | Discrete]) -> list[Absorbed]:
        """Return each set of effects. The label of a combination is its levels joined by ":"."""
        sets = []
        for positions in self.absorbed:
            parts = [values[i] for i in positions]
            if not all(isinstance(part, Discrete) for part in parts):
                raise TypeError(f"the fixed effect {parts[0].name} must be one column of labels")
            first, *others = cast("list[Discrete]", parts)
            name, codes, levels = ":".join(part.name for part in parts), first.codes, first.levels
            for other in others:
                count = len(other.levels)
                codes, pairs = as_labels(codes.astype(np.int64) * count + other.codes, name)
                levels = [
                    f"{_escaped(levels[i]) if other is others[0] else levels[i]}:"
                    + _escaped(other.levels[j])
                    for i, j in zip(*np.divmod(pairs, count), strict=True)
                ]
            order, labels = as_labels(levels, name)
            sets.append(Absorbed(name, order[codes], labels))
        return sets

    def widths(self, values: list[Numeric | Discrete]) -> list[int]:
        """Return the number of columns of each product."""
        return [math.prod(values[i].width(r) or 1 for i, r in own) for own in self.products]

    def table(
        self,
        values: list[Numeric | Discrete],
        rows: int,
        name: str,
        budget: Budget | None = None,
        sparse_widths: range = range(0),
    ) -> Table:
        """Multiply the factors out. A numeric factor on its own is not copied.

        Large factors make a sparse table, if its number of columns is among the ``sparse_widths``.
        """
        widths = self.widths(values)
        sparse = sum(widths) in sparse_widths and self._is_mostly_zero(values, sum(widths))
        names = self.names(values, sparse, rows, budget)
        parts = dict.fromkeys(part for product in self.products for part in product)
        if sparse:
            matrices = {(i, reduced): values[i].matrix(reduced) for i, reduced in parts}
            return SparseTerms([[matrices[p] for p in own] for own in self.products], names, name)
        columns = {(i, reduced): values[i].columns(reduced) for i, reduced in parts}
        terms = (_interact([columns[p] for p in own], rows) for own in self.products)
        return Table.of_columns([column for term in terms for column in term], names, rows, name)

    def names(
        self,
        values: list[Numeric | Discrete],
        sparse: bool = False,
        rows: int = 0,
        budget: Budget | None = None,
    ) -> list[str]:
        """Return the names of the columns. A ``budget`` pays for their ``rows`` too."""
        widths = self.widths(values)
        # The core checks too, but a factor with a level for each row would fill the memory first.
        if sum(widths) > MAX_COLUMNS and not sparse:
            widest = ":".join(values[i].name for i, _ in self.products[int(np.argmax(widths))])
            raise ValueError(
                f"the formula makes {sum(widths):,} columns, {max(widths):,} of them for {widest}, "
                f"and the limit is {MAX_COLUMNS:,}. A column of text has a level for each value"
            )
        if budget:
            budget.require_width(sum(widths))
        parts = dict.fromkeys(part for product in self.products for part in product)
        labels = {(i, reduced): values[i].names(reduced) for i, reduced in parts}
        names: list[str] = []
        for product, width in zip(self.products, widths, strict=True):
            factors = [labels[part] for part in product]
            if budget:
                letters = sum(max(map(len, factor), default=0) for factor in factors)
                budget.spend(width * (rows * len(factors) + letters))
            names += factors[0] if len(factors) == 1 else map(":".join, _choices(factors))
        return names

    def _is_mostly_zero(self, values: list[Numeric | Discrete], width: int) -> bool:
        filled = sum(math.prod(values[i].filled(r) for i, r in own) for own in self.products)
        return filled / width <= min(_MOST_FILLED, _FILLED_PER_COLUMN * width)


def complete(missing: Mask | None) -> Rows:
    """Return the rows that are not missing."""
    return None if missing is None else np.flatnonzero(~missing)


def _escaped(level: Level) -> str:
    # Without the escapes, ("a:b", "c") and ("a", "b:c") would be one label.
    return str(level).replace("\\", "\\\\").replace(":", "\\:")


def _choices(factors: list[list[Any]]) -> list[tuple[Any, ...]]:
    """Return every choice of one item from each factor; the first factor varies fastest."""
    return [choice[::-1] for choice in itertools.product(*factors[::-1])]


def _interact(factors: list[Columns], rows: int) -> Columns:
    """Return the product of each of the `_choices` of columns."""
    if len(factors) == 1:
        return factors[0]
    choices = _choices(factors)
    indicators = all(column.dtype == np.bool_ for factor in factors for column in factor)
    dtype = np.bool_ if indicators else np.float64
    block: NDArray[Any] = allocate((len(choices), rows), "an interaction", dtype)
    # The core reports a product that overflows.
    with np.errstate(all="ignore"):
        for out, (product, *others) in zip(block, choices, strict=True):
            for column in others:
                product = np.multiply(product, column, out=out, dtype=dtype)
    return list(block)
