"""The linear terms of the gradient bootstrap, with fixed effects partialled out.

A draw adds ``sum(m d z)'b`` to the objective, where ``m`` is a row's multiplier, ``d`` its dual and
``z`` its X less the effects. The duals sum to zero in each group. So if the groups lie within the
clusters, this is Hagemann's term for the design with dummies. If they do not, his would pull at
each effect too, and one short group would be enough to leave a draw without a minimum.
"""

from typing import NamedTuple

import numpy as np

from taufit._base.memory import allocate
from taufit._base.stepwise import lengths, product, triangle_of, unit_rows
from taufit._base.types import Floats
from taufit._input.finite import columns_of
from taufit._training.base import Scheme
from taufit._training.exact import Exact


class Tilts(NamedTuple):
    """The linear terms of all draws, and the fit that they perturb."""

    levels: list[float]
    # Levels x p: the fit, and a change that few draws exceed, which is 0 for an aliased column.
    coef: Floats
    reach: Floats
    # Draws x levels x p.
    terms: Floats


def tilts(training: Exact, scheme: Scheme, draws: int) -> Tilts:
    """Return the linear terms of this many draws."""
    model, rows = training.model, len(training.data.y)
    within, inflation = training.for_least_squares(
        () if scheme.clusters is None else (scheme.clusters,)
    )
    columns = np.array(columns_of(within.x))
    terms = allocate((draws, *model.coef.shape), "the draws")
    for number, term in enumerate(terms):
        pulls = training.all_duals * scheme.by_row(rows, number)
        term[:] = inflation * product(pulls, columns.T)

    used = slice(None) if within.weights is None else within.weights > 0
    free = ~model.aliased_mask
    reach = np.zeros(model.coef.shape)
    if free.any():
        misses = [_typical(residuals[used]) for residuals in training.all_residuals]
        reach[:, free] = np.outer(misses, _unit_changes(columns[free][:, used]))
    return Tilts(model.levels, np.ascontiguousarray(model.coef), reach, terms)


def _typical(residuals: Floats) -> float:
    sizes = np.abs(residuals[residuals != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _unit_changes(columns: Floats) -> Floats:
    """Return how far each slope can move while the fitted values move by 1 in root mean square."""
    scaled, sizes = unit_rows(columns)
    inverse = np.asarray(np.linalg.inv(triangle_of(scaled.T)))
    return np.asarray(lengths(inverse) * np.sqrt(len(scaled.T)) / sizes)
