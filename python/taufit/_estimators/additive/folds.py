"""The penalties of smooth terms by cross-validation, for rows that are not independent."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Floats, Integers, Mask
from taufit._estimators.additive.trials import Program, Rows, Trial
from taufit._fit.given import Given

# The factors tried on all the penalties together, and then on each. Dependent rows are worth
# fewer observations than they seem, so most of them smooth more.
_TOGETHER = (1 / 4, 1, 2, 4, 8, 16, 32, 128, 1024)
_ALONE = (1 / 4, 4, 64)


class Fold(NamedTuple):
    """The positions of the rows to fit, and of those to score."""

    train: Integers
    test: Integers


def as_folds(cv: Any, given: Given) -> list[Fold]:
    """Return the folds among the complete rows: a number of blocks, or splits of the frame."""
    count = len(given.data.y)
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        if not 2 <= int(cv) <= count:
            raise ValueError(f"cv must be from 2 to the {count:,} rows, not {cv}")
        every = np.arange(count)
        return [Fold(np.delete(every, test), test) for test in np.array_split(every, int(cv))]
    if isinstance(cv, (str, bytes)) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(
            f"cv must be a number of blocks, a splitter or (train, test) pairs, not {cv!r}"
        )
    total = count + given.schema.incomplete_rows
    kept = given.source.rows if given.source else None
    positions = np.full(total, -1)
    positions[slice(None) if kept is None else kept] = np.arange(count)
    splits = cv.split(np.empty((total, 0))) if hasattr(cv, "split") else cv
    try:
        pairs = [(positions[np.asarray(a)], positions[np.asarray(b)]) for a, b in splits]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give (train, test) positions of rows of data: {error}") from None
    if not pairs:
        raise ValueError("cv gives no folds")
    return [Fold(train[train >= 0], test[test >= 0]) for train, test in pairs]


def cross_validated(
    program: Program, rows: Rows, folds: list[Fold], penalties: Floats, free: Mask
) -> Floats:
    """Return the multiples of the ``free`` penalties that have the least held-out loss."""
    folds = [fold for fold in (_usable(one, rows) for one in folds) if len(fold.test)]
    if not folds:
        raise ValueError("cv has no fold with rows to fit, and rows to score whose effects it fits")
    latest: list[Trial | None] = [None] * len(folds)
    losses: dict[bytes, float] = {}

    def held_out(trying: Floats) -> float:
        if (key := trying.tobytes()) not in losses:
            losses[key] = 0.0
            for i, fold in enumerate(folds):
                latest[i] = trial = program.fit(rows.take(fold.train), trying, latest[i])
                test = rows.take(fold.test)
                r = program.residuals(trial, test)
                losses[key] += float(program.losses(r, test.weights).sum())
        return losses[key]

    best = min((penalties * np.where(free, factor, 1) for factor in _TOGETHER), key=held_out)
    for term in np.flatnonzero(free) if free.sum() > 1 else ():
        own = np.arange(len(free)) == term
        best = min([best, *(best * np.where(own, factor, 1) for factor in _ALONE)], key=held_out)
    return best


def _usable(fold: Fold, rows: Rows) -> Fold:
    """Return a fold's rows that have weight, less those to score that it cannot predict."""
    train, test = (own[rows.weights[own] > 0] for own in fold)
    for codes in rows.codes:
        test = test[np.isin(codes[test], codes[train])]
    return Fold(train, test if len(train) else test[:0])
