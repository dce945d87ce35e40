"""All that is saved of the fits by group, and the arrays and predictions that join its parts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_levels
from taufit._base.memory import allocate
from taufit._base.records import Reading, require_shape
from taufit._base.types import Floats, Integers, Mask
from taufit._estimators.batch.solve import Failure
from taufit._estimators.grouped.member import Alone, Family
from taufit._fit.linear import model_of
from taufit._input.keys import Keys, members
from taufit._model.model import Model
from taufit._model.prediction import predict_by_group
from taufit._model.schema import Schema

if TYPE_CHECKING:
    from taufit._formula.frame import Frame


class Part(NamedTuple):
    """A family, or a group that was fitted alone, as arrays with an axis for its groups."""

    schema: Schema
    groups: Integers
    coef: Floats
    loss: Floats
    aliased: Mask
    # The model of a lone group, which may have effects as well.
    model: Model | None = None


class Wanted(NamedTuple):
    """The options of a prediction."""

    rearrange: bool
    lenient: bool
    threads: int | None


class Groups(NamedTuple):
    """The fits of all groups. One that failed is among the ``failures``, and may be in a family."""

    keys: Keys
    tau: float | list[float]
    frame_rows: int
    families: list[Family]
    alone: list[Alone]
    failures: list[Failure]

    @property
    def levels(self) -> list[float]:
        """The levels, as a list."""
        return self.tau if isinstance(self.tau, list) else [self.tau]

    def parts(self) -> Iterator[Part]:
        """Yield the families, and then the lone groups."""
        for schema, groups, _, _, outputs in self.families:
            yield Part(schema, groups, outputs.coef, outputs.loss, outputs.aliased)
        for group, fit in self.alone:
            model, loss = model_of(fit), np.reshape(fit.loss, (1, -1))
            arrays = model.coef[None], loss, model.aliased_mask[None]
            yield Part(model.schema, np.array([group]), *arrays, model)

    def schema(self) -> Schema:
        """Return the schema that has every group's columns, and all their rows."""
        schemas = sorted((part.schema for part in self.parts()), key=lambda one: -one.width)
        columns = list(dict.fromkeys(name for one in schemas for name in one.columns or []))
        rows = sum(one.rows for one in schemas)
        whole = schemas[0]._replace(width=len(columns), columns=columns)
        return whole._replace(rows=rows, incomplete_rows=self.frame_rows - rows)

    def joined(self, field: str, absent: Any, *shape: int) -> Any:
        """Return a field of the parts for all groups. Its last axis may be the coefficients."""
        place = {name: j for j, name in enumerate(self.schema().names)}
        by_term = field != "loss"
        out = np.full((self.keys.count_of_groups, *shape, *[len(place)] * by_term), absent)
        for part in self.parts():
            columns = [np.array([place[name] for name in part.schema.names])] * by_term
            out[np.ix_(part.groups, *map(np.arange, shape), *columns)] = getattr(part, field)
        return out

    def owners(self) -> Integers:
        """Return the position of each group's part, or -1 if it failed."""
        owners = np.full(self.keys.count_of_groups, -1)
        for position, part in enumerate(self.parts()):
            owners[part.groups] = position
        owners[[failure.position for failure in self.failures]] = -1
        return owners

    def predict(self, frame: "Frame", groups: Integers, wanted: Wanted) -> Floats:
        """Return rows x levels quantiles, with NaN in a row whose group is -1 or failed."""
        parts, owners = list(self.parts()), np.append(self.owners(), -1)[groups]
        if len(parts) == 1 and owners.min() == 0:
            return self._at(parts[0], frame, groups, wanted)
        out = allocate((frame.rows, len(self.levels)), "the predictions")
        out[owners < 0] = np.nan
        for part, rows in zip(parts, members(owners, len(parts)), strict=True):
            if len(rows):
                try:
                    out[rows] = self._at(part, frame.take(rows), groups[rows], wanted)
                except ValueError:
                    self._blame(part, frame, groups, wanted)
                    raise
        return out

    def _at(self, part: Part, frame: "Frame", groups: Integers, wanted: Wanted) -> Floats:
        rearrange, lenient, threads = wanted
        if part.model is not None:
            quantiles = part.model.predict(frame, None, rearrange, threads, lenient)
            return np.reshape(quantiles, (frame.rows, -1))
        new, places = part.schema.read(frame, lenient), np.searchsorted(part.groups, groups)
        lines = part.coef, part.schema.intercept, self.levels
        return predict_by_group(new, places, *lines, rearrange, threads)

    def _blame(self, part: Part, frame: "Frame", groups: Integers, wanted: Wanted) -> None:
        """Raise the error of the first group whose rows have one, which counts those rows."""
        rows_of = members(groups, self.keys.count_of_groups)
        for group in part.groups.tolist():
            try:
                if len(rows := rows_of[group]):
                    self._at(part, frame.take(rows), groups[rows], wanted)
            except ValueError as error:
                where = f"among the rows of group {self.keys.describe(group)}"
                raise type(error)(f"{where}, {error}") from None

    def unpacked(self, reading: Reading) -> "Groups":
        """Return the fits that were saved, having checked them."""
        count, k = self.keys.count_of_groups, len(as_levels(self.tau)[0])
        for schema, groups, sizes, incomplete, outputs in self.families:
            outputs.require_shapes(len(groups), k, len(schema.names))
            require_shape([groups, sizes, incomplete], (3, len(groups)), "a family")
        parts = list(self.parts())
        if not parts or any(not part.schema.formula or len(part.loss.T) != k for part in parts):
            raise ValueError("each group must have a formula, and a fit at each level")
        listed = [part.groups for part in parts] + [[one.position] for one in self.failures]
        if set(np.concatenate(listed).tolist()) != set(range(count)):
            raise ValueError("each group must have a fit, or the reason why it has none")
        return self
