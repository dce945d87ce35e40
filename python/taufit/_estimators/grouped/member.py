"""Groups that have the same columns, and are solved together; and the fit of one of them."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit._base.cached import cached_property
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats, Integers
from taufit._base.warnings import CollinearityWarning, silenced
from taufit._estimators.batch.solve import Outputs
from taufit._estimators.linear.request import Structure
from taufit._estimators.linear.solve import solve
from taufit._fit.exact import QuantileFit
from taufit._fit.given import Given
from taufit._fit.linear import LinearFit
from taufit._input.data import Data, Table
from taufit._input.finite import columns_of
from taufit._input.keys import members
from taufit._model.model import Model
from taufit._model.schema import Schema
from taufit._training.base import Gone

# Two exact fits of the same rows have the same loss, to this share of it.
_SAME_LOSS = 1e-7


class Family(NamedTuple):
    """The fits of the groups that share a schema."""

    schema: Schema
    # Their positions among all groups, in order, with their rows and those that were left out.
    groups: Integers
    sizes: Integers
    incomplete: Integers
    outputs: Outputs

    def schema_of(self, place: int) -> Schema:
        """Return the schema of the group at this place in the family."""
        sizes = {"rows": int(self.sizes[place]), "incomplete_rows": int(self.incomplete[place])}
        return self.schema._replace(**sizes)  # type: ignore[arg-type]


class Alone(NamedTuple):
    """A group that was fitted by itself."""

    group: int
    fit: QuantileFit


@dataclass
class FamilyRows:
    """What a family was fitted to, from which a group's whole fit is made on demand."""

    given: Given
    # The place in the family of each row's group: for all its rows, and for the complete ones.
    places: Integers
    complete_places: Integers
    structure: Structure | None
    threads: int | None

    @cached_property
    def _in_frame(self) -> list[Integers]:
        return members(self.places, int(self.places.max()) + 1)

    @cached_property
    def _in_data(self) -> list[Integers]:
        return members(self.complete_places, int(self.places.max()) + 1)

    def refit(self, family: Family, place: int, tau: object, with_frame: bool) -> QuantileFit:
        """Return one group's fit. It needs its frame only for clusters and for `kept`."""
        data, source, rows = self.given.data, self.given.source, self._in_data[place]
        columns = [column[rows] for column in columns_of(data.x)]
        x = Table.of_columns(columns, data.x.names or [], len(rows), data.x.name)
        own = Data(x, data.y[rows], None if data.weights is None else data.weights[rows])
        source = source.among(self._in_frame[place]) if source and with_frame else None
        given = Given(own, family.schema_of(place), source)
        with silenced(CollinearityWarning):
            fit = solve(given, tau, "auto", self.threads, None, False, self.structure)
        loss = family.outputs.loss[place]
        if (np.abs(fit.loss - loss) > _SAME_LOSS * loss).any():
            raise ValueError("the training data has changed since the groups were fitted")
        return fit


@public
class GroupFit(LinearFit):
    """One group's fit from a `GroupedFits` that was saved. It predicts, and holds no rows."""

    _saved: ClassVar = {"losses": Floats}
    _losses: Floats

    @property
    def loss(self) -> Any:
        """The weighted sum of check losses, as a float. It leaves out any penalty."""
        return self._model.each_level(self._losses.tolist())

    def _check(self) -> None:
        require_shape(self._losses, (len(self._model.levels),), "losses")


def without_rows(family: Family, place: int, tau: float | list[float]) -> GroupFit:
    """Return one group's fit from what a family saves."""
    outputs = family.outputs
    aliased = np.flatnonzero(outputs.aliased[place]).tolist()
    model = Model(family.schema_of(place), tau, outputs.coef[place], aliased)
    return GroupFit(model, Gone(), losses=outputs.loss[place])
