"""Whether the reference group's fits can speak for the other group's rows."""

import numpy as np
from numpy.typing import NDArray

from taufit._base.types import Floats
from taufit._base.warnings import SupportWarning, warn
from taufit._estimators.decomposition.group import Group, fitted
from taufit._fit.given import Given, warn_of_aliased
from taufit._input.data import brief

# A row passes each limit of n others like it with a chance of 1 / (n + 1). Rows outside get a
# warning, besides a note, from this many times that chance, kept within these shares.
_BEYOND_CHANCE, _WARNED_SHARES = 5, (0.01, 0.2)
# Leverages that differ by this share are equal, but for rounding.
_ROUNDING = 1e-6


def check_support(given: Given, reference: Group, other: Group, threads: int | None) -> list[str]:
    """Raise if the counterfactual is not identified, and return notes on lesser failures."""
    names, notes = given.schema.names, []
    everywhere: list[int] = []
    if reference.training.model.aliased or other.training.model.aliased:
        everywhere = fitted(given, np.array([0.5]), threads).model.aliased
        warn_of_aliased(given.schema, everywhere)

    def lacking(group: Group, rest: Group) -> str | None:
        own = [j for j in group.training.model.aliased if j not in everywhere]
        if not own:
            return None
        row = _unmatched_row(group, rest, own[0])
        if given.source is not None and given.source.rows is not None:
            row = given.source.rows[row]
        return (
            f"where {group.name}, the columns {brief([names[j] for j in own])} are constant or are "
            "combinations of others, as when a level of a factor never occurs. So that group has "
            f"nothing like row {row}, where {rest.name}"
        )

    if cause := lacking(reference, other):
        raise ValueError(
            f"the groups lack common support: {cause}. Drop such rows or that term, merge levels, "
            "or change reference"
        )
    if everywhere:
        notes.append(f"The collinear columns {brief([names[j] for j in everywhere])} are dropped.")
    if cause := lacking(other, reference):
        notes.append(f"The supports differ: {cause}. That difference counts as composition.")
        warn(SupportWarning(notes[-1]))

    beyond = (other.cells < reference.cells.min(axis=0)) | (
        other.cells > reference.cells.max(axis=0)
    )
    outside = beyond.any(axis=1) | _of_greater_leverage(reference, other.cells)
    if outside.any():
        share = other.shares()[outside].sum()
        columns = [names[j] for j in np.flatnonzero(beyond.any(axis=0))]
        notes.append(
            f"The counterfactual extrapolates for {100 * share:.3g}% of the group {other.name}, "
            f"whose X is beyond that where {reference.name}, in "
            f"{brief(columns) if columns else 'a combination of the columns'}."
        )
        chance = (2 * len(names) - 1) / (len(reference.rows) + 1)
        if share > np.clip(_BEYOND_CHANCE * chance, *_WARNED_SHARES):
            warn(SupportWarning(notes[-1]))
    return notes


def _unmatched_row(group: Group, rest: Group, column: int) -> int:
    """Return the first row of ``rest`` that clearly breaks the relation of an aliased column."""
    used = ~group.training.model.aliased_mask
    q, r = np.linalg.qr(group.cells[:, used])
    relation = np.linalg.solve(r, q.T @ group.cells[:, column])
    misses = np.abs(rest.cells[:, column] - rest.cells[:, used] @ relation)[rest.cell_of_row]
    return int(rest.rows[np.argmax(misses >= misses.max() / 2)])


def _of_greater_leverage(group: Group, cells: Floats) -> NDArray[np.bool_]:
    """Return which ``cells`` lie outside the group's ellipsoid, which no one column may show."""
    used = ~group.training.model.aliased_mask
    whiten = np.linalg.inv(np.linalg.qr(group.cells[:, used], mode="r"))
    own, theirs = (np.linalg.norm(x[:, used] @ whiten, axis=1) for x in (group.cells, cells))
    return np.asarray(theirs > own.max() * (1 + _ROUNDING))
