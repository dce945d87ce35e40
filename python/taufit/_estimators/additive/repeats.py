"""How many observations some rows are worth, when they may be weighted or repeated."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.additive.trials import Rows

# An odd number with well-mixed bits: 2**64 over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Distinct(NamedTuple):
    """Rows that all differ and have a positive weight, in the order of y, and their worth."""

    rows: Rows
    observations: float


def distinct(rows: Rows) -> Distinct:
    """Merge equal rows, and count them so that copying them all changes nothing.

    The count is Kish's, ``sum(w)**2 / sum(w * copies)``, in which ``copies`` is normally w itself.
    But where X and y are both coarse, separate observations coincide. A row is then taken to have
    only as many copies as the rarest row with its X, or the rarest with its y if that has more.
    """
    if not rows.weights.all():
        rows = rows.take(rows.weights > 0)
    keys = _keys(rows)
    order = np.argsort(rows.y)
    y = rows.y[order]
    if (y[1:] == y[:-1]).any():
        order = np.lexsort((keys, rows.y))
    keys, given = keys[order], rows.weights[order] / rows.weights.max()
    first = np.flatnonzero(np.concatenate([[True], (y[1:] != y[:-1]) | (keys[1:] != keys[:-1])]))
    weights = np.add.reduceat(given, first)
    copies = weights
    if weights.min() < weights.max():
        copies = np.maximum(_least(weights, keys[first]), _least(weights, y[first]))
    squares = (weights * copies).sum()
    # Weights that are not whole cannot be counts, so their rows are worth no more than Kish's.
    if (rows.weights % 1).any():
        squares = max(squares, (given * given).sum())
    merged = rows.take(order[first])._replace(weights=weights)
    return Distinct(merged, float(weights.sum() ** 2 / squares))


def _keys(rows: Rows) -> Any:
    """Return a hash of each row of X and its labels."""
    keys = np.zeros(len(rows.y), np.uint64)
    for column in (*rows.x.T, *rows.codes):
        # Adding 0 gives -0.0 the bits of 0.0.
        keys ^= (column + 0.0).view(np.uint64)
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    return keys


def _least(weights: Floats, labels: Any) -> Floats:
    """Return for each row the least weight of a row with its label."""
    known, codes = np.unique(labels, return_inverse=True)
    least = np.full(len(known), np.inf)
    np.minimum.at(least, codes, weights)
    return least[codes]
