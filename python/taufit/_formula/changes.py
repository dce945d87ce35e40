"""How the columns of a formula change with one variable, on average over the training rows."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_number
from taufit._base.types import Floats
from taufit._formula.columns import Labels, as_level, take, to_labels
from taufit._formula.design import Source
from taufit._formula.encoding import Encoding
from taufit._formula.expression import Expression
from taufit._formula.factor import evaluate
from taufit._formula.frame import Frame
from taufit._formula.variables import Discrete
from taufit._input.data import Table
from taufit._input.finite import columns_of

Positions = NDArray[np.intp]

# Rows are encoded a block at a time, of about this many values.
_BLOCK_VALUES = 1 << 19
# A difference quotient starts with this share of the variable's range as its step, and shrinks it
# by this ratio until two quotients agree to this tolerance, or to their own rounding.
_FIRST_STEP, _RATIO, _TOLERANCE = 1e-5, 16, 1e-7
# Enough for the log of a variable that spans twenty powers of ten.
_MOST_STEPS = 20
_ROUNDING = 16 * np.finfo(np.float64).eps


class Changes:
    """The terms that hold a variable, on the training rows with some variables set ``at`` values.

    A lag is a variable of its own, which keeps its observed values.

    Attributes
    ----------
    has_levels : bool
        Whether the variable is a factor, and so has a change for each level but the base.
    """

    def __init__(
        self,
        encoding: Encoding,
        source: Source,
        weights: NDArray[Any] | None,
        variable: str,
        at: dict[str, Any],
    ) -> None:
        self._source, self._variable, self._at = source, variable, at
        factors = encoding.factors
        holding = {i for i, factor in enumerate(factors) if variable in factor.syntax.unlagged}
        if any(holding.intersection(one) for one in encoding.absorbed):
            raise ValueError(f"{variable!r} labels fixed effects, whose errors are not estimated")
        products = [one for one in encoding.products if any(i in holding for i, _ in one)]
        if not products:
            raise ValueError(f"no term holds {variable!r}, other than in a lag")
        self._encoding = replace(encoding, products=products)
        used = {i for product in products for i, _ in product}
        changed = {variable, *at}
        self._moving = {i: factors[i] for i in used if changed & set(factors[i].syntax.unlagged)}
        for factor in self._moving.values():
            if factor.syntax.lags:
                raise ValueError(
                    f"the term {factor.name} mixes a variable with a lag; make it a column"
                )
        self._still = {i: self._value(i, factors[i], source.frame) for i in used - {*self._moving}}
        self._read = {name for factor in self._moving.values() for name in factor.columns}

        whole = (i for i in holding if factors[i].is_column or factors[i].is_labelled_column)
        self._levels = next(filter(None, (encoding.levels[i] for i in whole)), None)
        self._column = column = source.frame.column(variable)
        if isinstance(column, Labels) and column.dates and not self._levels:
            raise TypeError(f"{variable!r} holds dates; make a column of numbers for its margin")
        self.has_levels = bool(self._levels) or isinstance(column, Labels)

        self._rows = np.arange(source.frame.rows) if source.rows is None else source.rows
        self._shares = np.ones(len(self._rows)) if weights is None else weights.astype(np.float64)
        self._shares /= self._shares.max()
        self._shares /= self._shares.sum()
        for name, value in at.items():
            if np.ndim(value) or value is None or value != value:
                raise ValueError(f"at must give {name!r} a value or a list of them, not {value!r}")

    def means(self) -> dict[str, dict[str, float]]:
        """Return the mean change of each column, by the names of the change and of the column."""
        column = self._column
        if self.has_levels or isinstance(column, Labels) or column.dtype == np.bool_:
            changes = self._differences()
        else:
            changes = {self._variable: self._derivative(column)}
            if not self._at and not changes[self._variable].any():
                raise ValueError(
                    f"the terms in {self._variable!r} change only in steps, so it has no slope; "
                    "estimate their coefficients"
                )
        return {
            label: dict(zip(self._names, mean.tolist(), strict=True))
            for label, mean in changes.items()
        }

    def _differences(self) -> dict[str, Floats]:
        """Return the mean columns with every row at each level, less those at the base level."""
        name, frame = self._variable, self._source.frame
        if name in self._at:
            raise ValueError(f"at fixes {name!r}, whose levels are compared")
        labels = to_labels(frame.column(name, labels=True), name)
        codes, first = np.unique(take(labels.codes, self._source.rows), return_index=True)
        examples = dict(zip(map(as_level, labels.values[codes]), self._rows[first], strict=True))
        if len(examples) < 2:
            raise ValueError(f"{name!r} has one level in the fitted rows, so it has no margin")
        levels = [level for level in self._levels or examples if level in examples]
        means = np.array([self._mean_with(examples[level]) for level in levels])
        # Treatment contrasts give the base level a 0 in every column. Otherwise it is the first.
        base = int(np.argmin(means.any(axis=1))) if self.has_levels else 0
        if not self.has_levels:
            return {name: means[1] - means[0]}
        return {
            f"{name}: {level} - {levels[base]}": mean - means[base]
            for level, mean in zip(levels, means, strict=True)
            if level is not levels[base]
        }

    def _mean_with(self, example: int) -> Floats:
        """Return the mean columns if every row had the variable's value in the row ``example``."""
        held = self._source.frame.held(self._variable)
        parts = (
            self._columns(rows, held.take(np.full(len(rows), example))) @ shares
            for rows, shares in self._blocks(alike=True)
        )
        return np.asarray(sum(parts))

    def _derivative(self, column: NDArray[Any]) -> Floats:
        """Return the mean derivative of each column."""
        name, observed = self._variable, take(column, self._source.rows)
        low, high = float(np.nanmin(observed)), float(np.nanmax(observed))
        if name in self._at:
            fixed = as_number(self._at[name], f"at[{name!r}]")
            column, low, high = (
                np.broadcast_to(fixed, len(column)),
                min(low, fixed),
                max(high, fixed),
            )
        if low == high:
            raise ValueError(f"{name!r} is constant in the fitted rows, so it has no margin")
        # A term would bring the variable back to its fitted type, and so round the step away.
        self._moving = {
            i: replace(factor, types={**(factor.types or {}), name: np.dtype(np.float64)})
            for i, factor in self._moving.items()
        }
        parts = (
            self._slopes(rows, column[rows].astype(np.float64), low, high) @ shares
            for rows, shares in self._blocks(alike=name in self._at)
        )
        return np.asarray(sum(parts))

    def _slopes(self, rows: Positions, x: Floats, low: float, high: float) -> Floats:
        """Return columns x rows derivatives. Steps stay in the range of the variable."""
        step, active = _FIRST_STEP * (high - low), np.flatnonzero(~np.isnan(x))
        slopes = np.zeros((len(self._names), len(x)))
        settled = np.zeros(slopes.shape, np.bool_)
        sizes = None
        for _ in range(_MOST_STEPS):
            own = x[active]
            least = np.maximum(step, _ROUNDING * np.abs(own))
            below, above = np.maximum(own - least, low), np.minimum(own + least, high)
            start, end = self._columns(rows[active], below), self._columns(rows[active], above)
            quotients = (end - start) / (above - below)
            if sizes is None:
                # A column such as a spline is rounded relative to its typical size, even near 0.
                sizes = np.abs(end).mean(axis=1, keepdims=True)
                slopes[:, active] = quotients
            else:
                before, done = slopes[:, active], settled[:, active]
                change = np.abs(quotients - before)
                noise = _ROUNDING * (np.abs(end) + np.abs(before * own) + sizes) / (above - below)
                # The longer step is the better one if they differ by rounding alone.
                done |= (change <= noise) & (least == step)
                slopes[:, active] = np.where(done, before, quotients)
                done |= (change <= _TOLERANCE * np.abs(quotients)) & (least == step)
                settled[:, active] = done
                if not len(active := active[~done.all(axis=0)]):
                    return slopes
            step /= _RATIO
        term = self._names[int(np.argmin(settled[:, active[0]]))]
        raise ValueError(
            f"{term} has no derivative at {self._variable} = {x[active[0]]:g}, where it jumps "
            f"or is infinitely steep; choose another value of {self._variable!r} with at"
        )

    def _blocks(self, alike: bool) -> Iterator[tuple[Positions, Floats]]:
        """Yield rows of the frame, and their shares. ``alike`` says the variable has one value."""
        if alike and not self._still and self._read <= {self._variable, *self._at}:
            yield self._rows[:1], np.ones(1)
            return
        step = max(_BLOCK_VALUES // len(self._names), 1)
        for start in range(0, len(self._rows), step):
            shares = self._shares[start : start + step]
            if (counted := shares > 0).any():
                yield self._rows[start : start + step][counted], shares[counted]

    @cached_property
    def _names(self) -> list[str]:
        """The names of the columns that hold the variable."""
        rows = self._rows[:1]
        return self._table(rows, self._source.frame.held(self._variable).take(rows)).names or []

    def _columns(self, rows: Positions, values: Any) -> Floats:
        """Return columns x rows, with these values for the variable."""
        columns = np.array(columns_of(self._table(rows, values)), np.float64)
        if not (finite := np.isfinite(columns).all(axis=1)).all():
            raise ValueError(f"{self._names[int(finite.argmin())]} is not finite at {self._at}")
        return columns

    def _table(self, rows: Positions, values: Any) -> Table:
        data = {name: self._source.frame.held(name).take(rows) for name in self._read}
        frame = Frame(data | self._at | {self._variable: values}, "at", kept=False)
        parts: Any = {i: self._value(i, factor, frame) for i, factor in self._moving.items()}
        parts |= {i: copy(value) for i, value in self._still.items()}
        for i, part in parts.items():
            kept = rows if i in self._still else None
            if (levels := self._encoding.levels[i]) is not None:
                part.keep(kept, levels)
            elif isinstance(part, Discrete):
                raise TypeError(f"{part.name} was numeric in the fit, but is not in at")
            else:
                part.keep(kept)
        return self._encoding.table(parts, len(rows), "at")

    def _value(self, i: int, factor: Expression, frame: Frame) -> Any:
        return evaluate(factor, frame, learn=False, discrete=self._encoding.levels[i] is not None)
