"""The columns of a sparse fit, in the order and the units in which their sums are factored."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack  # type: ignore[import-untyped]

from taufit._base.types import Floats, Integers
from taufit._model.model import Model


class Coordinates(NamedTuple):
    """Two sparse matrices: ``x @ z`` is the fit of the coefficients ``directions @ z``."""

    x: Any
    directions: Any


def coordinates_of(model: Model, x: Any) -> Coordinates:
    """Return the intercept and the columns of ``x`` that are not aliased, each of size about 1.

    Beside an intercept, columns without zeros are centred, which keeps the digits of a timestamp.
    """
    rows, intercept = x.shape[0], model.schema.intercept
    if intercept:
        ones = np.ones(rows), np.zeros(rows, np.int32), np.arange(rows + 1, dtype=np.int32)
        x = hstack([csr_array(ones, shape=(rows, 1)), x], format="csr")
    order = _elimination_order(x)
    order = order[~model.aliased_mask[order]]
    columns = x.tocsc()[:, order]
    starts, values = columns.indptr, columns.data
    counts, centres = np.diff(starts), np.zeros(len(order))
    for j in np.flatnonzero((counts == rows) & (order > 0) & intercept):
        own = values[starts[j] : starts[j + 1]]
        centres[j] = own.min() / 2 + own.max() / 2
        own -= centres[j]
    sizes: Floats = np.maximum.reduceat(np.abs(values), starts[:-1])
    values /= np.repeat(sizes, counts)

    every, centred = np.arange(len(order)), np.flatnonzero(centres)
    entries = np.r_[1 / sizes, -centres[centred] / sizes[centred]]
    places = np.r_[order, np.zeros_like(centred)], np.r_[every, centred]
    directions = csr_array((entries, places), shape=(x.shape[1], len(order)))
    return Coordinates(csr_array(columns), directions)


def _elimination_order(x: Any) -> Integers:
    """Return the columns by runs that share no row, such as a factor's dummies, the longest first.

    Such a run has a diagonal block in X'X, so eliminating it fills in little.
    """
    before = np.r_[-1, x.indices][:-1]
    before[x.indptr[:-1][np.diff(x.indptr) > 0]] = -1
    latest_overlap = np.full(x.shape[1], -1, before.dtype)
    np.maximum.at(latest_overlap, x.indices, before)
    firsts = [0]
    for column, overlap in enumerate(latest_overlap.tolist()):
        if overlap >= firsts[-1]:
            firsts.append(column)
    lengths = np.diff([*firsts, x.shape[1]])
    return np.argsort(-np.repeat(lengths, lengths), kind="stable")
