"""From the scores of held-out rows to intervals: within each group, and across the folds of CV+."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.types import Floats, Integers
from taufit._input.keys import members
from taufit._sklearn.conformal.margins import ceiling_quantile, needed_weight, scores_of


class HeldOut(NamedTuple):
    """Rows with the bounds of models that were not fitted on them."""

    # Sides x levels x rows: the lower bounds, and then the upper.
    bounds: Floats
    y: Floats
    weights: Floats
    # Codes from 0. Without groups or folds, all are 0.
    groups: Integers
    folds: Integers


class Runs(NamedTuple):
    """The scores, sorted within each group's folds, as `_core.shifted_quantiles` takes them."""

    # Sides x levels x rows, and levels x groups for the targets.
    scores: Floats
    cumulative: Floats
    starts: list[int]
    targets: Floats


def margins_by_group(held: HeldOut, count: int, levels: list[float], symmetric: bool) -> Floats:
    """Return groups x levels x 2: how far each bound must move to hold enough of the rows."""
    scores, shares = scores_of(held.bounds, held.y, levels, symmetric)
    weights, out = _within_groups(held, count), np.empty((count, len(levels), 2))
    for group, rows in enumerate(members(held.groups, count)):
        for k, share in enumerate(shares):
            sides = scores[: 1 if symmetric else 2, k]
            out[group, k] = [ceiling_quantile(side[rows], weights[rows], share) for side in sides]
    return out


def runs_of(held: HeldOut, count: int, folds: int, levels: list[float], symmetric: bool) -> Runs:
    """Return what CV+ keeps of the rows."""
    scores, shares = scores_of(held.bounds, held.y, levels, symmetric)
    weights, cells = (
        _within_groups(held, count),
        members(held.groups * folds + held.folds, count * folds),
    )
    starts = list(accumulate(map(len, cells), initial=0))
    ordered, cumulative = np.empty_like(scores), np.empty_like(scores)
    for start, rows in zip(starts, cells, strict=False):
        order, run = rows[scores[..., rows].argsort()], slice(start, start + len(rows))
        ordered[..., run] = np.take_along_axis(scores, order, axis=2)
        cumulative[..., run] = weights[order].cumsum(axis=2)
    totals = np.bincount(held.groups, weights, count)
    return Runs(ordered, cumulative, starts, np.array([needed_weight(totals, s) for s in shares]))


def cross_bounds(runs: Runs, by_fold: Floats, groups: Integers) -> Floats:
    """Return CV+'s bounds, from those of each fold's models as sides x levels x rows x folds.

    The upper one is a quantile over the held rows of the fold's upper bound plus the row's score.
    """
    out = np.empty(by_fold.shape[:3])
    for side, k in np.ndindex(*out.shape[:2]):
        own = Runs(runs.scores[side, k], runs.cumulative[side, k], runs.starts, runs.targets[k])
        sign = 2 * side - 1
        _core.shifted_quantiles(own, sign * by_fold[side, k], groups, out[side, k])
        out[side, k] *= sign
    return out


def _within_groups(held: HeldOut, count: int) -> Floats:
    """Return the weights as shares of the largest in their group, which a new row is given."""
    largest = np.full(count, np.finfo(np.float64).tiny)
    np.maximum.at(largest, held.groups, held.weights)
    return np.asarray(held.weights / largest[held.groups])
