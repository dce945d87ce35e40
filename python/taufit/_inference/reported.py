"""What a summary derives for a paper: combinations, contrasts, margins and columns of tables."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_level
from taufit._inference import presentation
from taufit._inference.combinations import Combinations, at_each_level, between_levels, used_by
from taufit._inference.estimate import Errors, Intervals
from taufit._inference.least_squares import LeastSquares
from taufit._inference.quantities import Estimate, Facts, Quantities, TableColumn
from taufit._inference.restrictions import as_combinations
from taufit._input.data import brief
from taufit._model.model import Model

# Levels this close are the same, as 0.3 and the third of np.arange(0.1, 1, 0.1) are.
_SAME_LEVEL = 1e-9


class Reporter(NamedTuple):
    """The results of one summary."""

    model: Model
    errors: Errors

    def at_each_level(self, wanted: Combinations, heading: str | None = None) -> Estimate:
        """Return some linear combinations at every level."""
        model, errors = self
        found = at_each_level(model, errors, wanted)
        notes = presentation.notes_on(model, errors, used_by(wanted))
        title = self._title(heading)
        parts = model.tau, *found, errors.confidence, notes, wanted.scalar
        return Estimate(Quantities(title, wanted.names, *parts))

    def contrast(self, tau: object, base: object, terms: Any) -> Estimate:
        """Return the differences between two levels; see `Summary.contrast`."""
        model, errors = self
        first, second = (
            position_of(tau, model.levels, "tau"),
            position_of(base, model.levels, "base"),
        )
        if first == second:
            raise ValueError(f"a contrast needs two different levels, but both are {tau}")
        wanted = as_combinations(range(len(model.names)) if terms is None else terms, model.names)
        found = between_levels(model, errors, wanted, first, second)
        notes = presentation.notes_on(model, errors, used_by(wanted), [first, second])
        title = self._title(f"tau = {model.levels[first]:g} less tau = {model.levels[second]:g}")
        parts = None, *found, errors.confidence, notes, wanted.scalar
        return Estimate(Quantities(title, wanted.names, *parts))

    def column(self, tau: object, intervals: Intervals, r1: list[float] | None) -> TableColumn:
        """Return the coefficients at one level; see `Summary.at`."""
        model, errors = self
        k = position_of(tau, model.levels, "tau")
        quantities = Quantities(
            title=self._title(None),
            names=model.names,
            tau=model.levels[k],
            coef=np.where(model.aliased_mask, np.nan, model.coef[[k]]),
            intervals=Intervals._make(values[[k]] for values in intervals),
            confidence=errors.confidence,
            notes=presentation.notes_on(model, errors, levels=[k]),
            has_errors=presentation.has_errors(errors),
        )
        measures = {} if r1 is None or np.isnan(r1[k]) else {"r1": r1[k]}
        return TableColumn(quantities, facts=self._facts(errors.se, measures))

    def least_squares(self, fit: LeastSquares) -> TableColumn:
        """Return the column of a least-squares fit to the same rows."""
        model, errors = self
        described = errors._replace(se=fit.se, description="robust")
        quantities = Quantities(
            title=presentation.title(model._replace(title="Least squares"), described),
            names=model.names,
            tau=None,
            coef=fit.coef,
            intervals=fit.intervals,
            confidence=errors.confidence,
            notes=presentation.dropped_note(model, model.aliased_mask),
        )
        key = "r2_within" if model.effects else "r2"
        return TableColumn(
            quantities, facts=self._facts(fit.se, {} if np.isnan(fit.r2) else {key: fit.r2})
        )

    def _facts(self, se: str, measures: dict[str, float]) -> Facts:
        model, errors = self
        return Facts(
            response=model.schema.response,
            effects=[one.name for one in model.effects],
            se=se,
            observations=errors.observations,
            clusters=errors.clusters,
            measures=measures,
        )

    def _title(self, heading: str | None) -> list[str]:
        return [*presentation.title(*self), *([] if heading is None else [heading])]


def position_of(tau: object, levels: list[float], name: str) -> int:
    """Return the position among a fit's levels of one that the user gave."""
    distances = np.abs(np.array(levels) - as_level(tau, name))
    if distances.min() > _SAME_LEVEL:
        raise ValueError(f"{name} must be one of the fit's levels {brief(levels)}, not {tau}")
    return int(distances.argmin())
