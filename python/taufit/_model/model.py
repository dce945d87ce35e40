"""A linear model of quantiles, however it was estimated."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag, as_levels
from taufit._base.display import read_only
from taufit._base.records import Reading, require_shape
from taufit._base.types import Floats, Mask
from taufit._input.absorb import LabelColumn, label_columns, require_index, require_rows
from taufit._input.arrays import is_dask
from taufit._input.data import Table
from taufit._model.effects import EffectSet, find_effects, undetermined
from taufit._model.prediction import predict
from taufit._model.schema import Schema


class Model(NamedTuple):
    """Frozen coefficients at one or more levels. It predicts, and holds no training rows."""

    schema: Schema
    # One level, or a list of them. Results have an axis for the levels only if it is a list.
    tau: float | list[float]
    # Levels x coefficients. A level that the data does not identify is NaN.
    coef: Floats
    # The positions of the coefficients that are 0 because their columns are collinear.
    aliased: list[int]
    # What tables call the estimator.
    title: str = "Quantile regression"
    # Why a level may be NaN, for an estimator in which that can happen.
    unidentified: str | None = None
    effects: tuple[EffectSet, ...] = ()
    # The number of the effects that are free.
    absorbed_rank: int = 0

    @property
    def levels(self) -> list[float]:
        """The levels, as a list."""
        return self.tau if isinstance(self.tau, list) else [self.tau]

    @property
    def single(self) -> bool:
        """Whether tau was one number."""
        return not isinstance(self.tau, list)

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self.schema.names

    @property
    def aliased_mask(self) -> Mask:
        """The mask of the aliased coefficients."""
        mask = np.zeros(self.coef.shape[1], dtype=np.bool_)
        mask[self.aliased] = True
        return read_only(mask)

    @property
    def rank(self) -> int:
        """The number of free coefficients and effects."""
        return int(self.coef.shape[1]) - len(self.aliased) + self.absorbed_rank

    @property
    def identified(self) -> Mask:
        """The mask of the levels that have coefficients."""
        return np.asarray(~np.isnan(self.coef[:, :1]).any(axis=1))

    def each_level(self, values: list[Any]) -> Any:
        """Return a value for each level as users get it: one value, or else an array."""
        return values[0] if self.single else read_only(np.array(values))

    def by_level(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return an array whose first axis is the levels, without that axis for a single one."""
        return read_only(array[0] if self.single else array.view())

    def predict(
        self, X: Any, absorb: Any, rearrange: object, threads: int | None, lenient: bool = False
    ) -> Any:
        """Return the fitted quantiles at new data; see `QuantileFit.predict`."""
        schema, rearrange = self.schema, as_flag(rearrange, "rearrange")
        if absorb is not None and (schema.formula or not self.effects):
            reason = "the frame holds the labels" if self.effects else "it has no fixed effects"
            raise ValueError(f"absorb does not apply to this fit: {reason}")
        if is_dask(X) and (schema.formula or not self.effects):
            at = partial(self.predict, absorb=None, rearrange=rearrange, threads=1, lenient=lenient)
            return schema.on_dask(at, X, () if self.single else (len(self.levels),))
        if schema.formula or self.effects:
            out = self._at_labelled(X, absorb, rearrange, threads, lenient)
        else:
            out = self.at(schema.table(X), rearrange, threads)
        return out[:, 0] if self.single else out

    def at(self, x: Table, rearrange: bool, threads: int | None, codes: Any = ()) -> Floats:
        """Return rows x levels quantiles. ``codes`` has the rows' labels in each set of effects."""
        intercept, levels = self.schema.intercept, self.levels
        if self.effects:
            effects = [(one.values, own) for one, own in zip(self.effects, codes, strict=True)]
            return predict(x, self.coef, intercept, levels, rearrange, threads, effects=effects)
        if self.unidentified is None or (known := self.identified).all():
            return predict(x, self.coef, intercept, levels, rearrange, threads)
        out = np.full((x.rows, len(levels)), np.nan)
        if known.any():
            levels = np.compress(known, levels).tolist()
            out[:, known] = predict(x, self.coef[known], intercept, levels, rearrange, threads)
        return out

    def _at_labelled(
        self, X: Any, absorb: Any, rearrange: bool, threads: int | None, lenient: bool
    ) -> Floats:
        """Return the quantiles at rows that a formula encodes, or that have labels of effects."""
        new = self.schema.read(X, lenient)
        columns = [LabelColumn(one.labels[one.codes], one.name, one.name) for one in new.absorbed]
        if absorb is not None:
            columns = label_columns(absorb)

        def compute(x: Table) -> Floats:
            if not self.effects:
                return self.at(x, rearrange, threads)
            codes = find_effects(self.effects, columns, lenient)
            for column, own in zip(columns, codes, strict=True):
                require_rows(column, len(own), "X", x.rows)
            require_index(columns, X)
            out = self.at(x, rearrange, threads, codes)
            out[undetermined(self.effects, codes) | (np.min(codes, axis=0) < 0)] = np.nan
            return out

        return new.filled(compute, len(self.coef))

    def unpacked(self, reading: Reading) -> "Model":
        """Return the model that was saved, having checked it."""
        count, width = len(as_levels(self.tau)[0]), self.schema.intercept + self.schema.width
        require_shape(self.coef, (count, width), "coef")
        known = self.coef[self.identified] if self.unidentified else self.coef
        if not (width or self.effects) or not np.isfinite(known).all():
            raise ValueError("coef must have a row of finite numbers for each level")
        if not all(0 <= position < width for position in self.aliased):
            raise ValueError("aliased must hold positions in coef")
        for one in self.effects:
            require_shape(one.values, (count, None), "effects")
        return self
