"""Dask collections reduced to a few weighted points that have the same isotonic fit.

Rows with one x are their mean and their weight. If those are few, they are all that is needed. If
not, they are shuffled into ranges of x. What is pooled within a range is pooled in the whole fit,
so each of its levels can be sent as two points.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.extras import import_extra
from taufit._dask.partitions import Partitions, joined, stand_in
from taufit._dask.pieces import Pieces
from taufit._input.data import Data, as_vector
from taufit._isotonic.model import Model

# 3 x points: x in increasing order, the mean response, and the weight.
Points = NDArray[np.float64]

# Up to this many distinct x go straight to the client.
_FEW = 1 << 16
# The x that each partition offers, from which the ranges are chosen.
_PROBES = 64
# Dask deals the ranges out by a hash, which is even enough with this many for each partition.
_RANGES = 8


class _Survey(NamedTuple):
    # None if they are too many.
    points: Points | None
    # 2 x probes: some x, and how many of a partition's distinct x each stands for.
    probes: NDArray[np.float64]
    # The most distinct x of a partition.
    most: int
    binomial: bool


def reduced(
    x: Any, y: Any, weights: Any, model: Model, centered: bool, threads: int | None
) -> tuple[Data, bool]:
    """Return the points, and whether the rows that they stand for are binomial."""
    if model[1] != "squared":
        raise ValueError("on Dask collections loss must be 'squared'")
    if centered and model[3:] != (-math.inf, math.inf):
        raise ValueError("on Dask collections centered does not go with y_min or y_max")
    arguments = {"x": x, "y": y, "weights": weights}
    for name, data in arguments.items():
        if data is not None:
            as_vector(stand_in(data, name), name)
    partitions, threads = Partitions(arguments), threads or 1
    survey: _Survey = partitions.reduce(_survey, _merge, centered, threads)
    if not survey.most:
        raise ValueError("x has no rows" if weights is None else "no row has a positive weight")
    if (points := survey.points) is None:
        places, counts = survey.probes[:, np.argsort(survey.probes[0])]
        count = math.ceil(counts.sum() / survey.most)
        shares = np.linspace(0, counts.sum(), _RANGES * count + 1)[1:-1]
        ends = places[np.searchsorted(np.cumsum(counts), shares)]
        like = _frame(np.empty((3, 0)), ends, 0)
        ranges = partitions.regrouped(_by_range, like, count, ends, threads)
        levels = ranges.reduce(_levels, joined, model[0], threads)
        points = np.hstack([points for _, points in sorted(levels, key=lambda own: own[0])])
    return Data(points[0], points[1], points[2], "x"), survey.binomial


def _points(pieces: Pieces, threads: int) -> tuple[Points, Data | None]:
    if not len(pieces["y"]):
        return np.empty((3, 0)), None
    data = Data(pieces["x"], pieces["y"], pieces.get("weights"), "x")
    # Rows without weight are still checked.
    weighty = data.weights is None or data.weights.any()
    try:
        weights = data.weights if weighty else None
        points = np.array(_core.distinct_means(data.x.only_column(), data.y, weights, threads))
    except _core.BadValue as error:
        raise data.explain(error) from None
    return (points, data) if weighty else (np.empty((3, 0)), None)


def _pooled(points: Points, threads: int) -> Points:
    """Return points with one for each distinct x."""
    if not points.size:
        return points
    if not np.isfinite(points[2]).all():
        raise ValueError("the sum of the weights overflows float64: rescale them")
    return np.array(_core.distinct_means(points[0], points[1], points[2], threads))


def _survey(pieces: Pieces, _: int, centered: bool, threads: int) -> _Survey:
    points, data = _points(pieces, threads)
    count = points.shape[1]
    probes = points[0, :: max(count // _PROBES, 1)]
    probes = np.array([probes, np.full(len(probes), count / max(len(probes), 1))])
    binomial = centered and (data is None or _core.is_binomial(data.y, data.weights))
    return _Survey(points if count <= _FEW else None, probes, count, binomial)


def _merge(surveys: list[_Survey], _: bool, threads: int) -> _Survey:
    every, probes, most, binomial = zip(*surveys, strict=True)
    points = None if any(own is None for own in every) else _pooled(np.hstack(every), threads)
    few = points is not None and points.shape[1] <= _FEW
    return _Survey(points if few else None, np.hstack(probes), max(most), all(binomial))


def _frame(points: Points, ends: NDArray[np.float64], place: int) -> Any:
    columns = dict(zip(["x", "y", "weight"], points, strict=True))
    labels = {"key": np.searchsorted(ends, points[0]), "place": np.full(points.shape[1], place)}
    return import_extra("pandas", "dask", "An isotonic fit on Dask").DataFrame(columns | labels)


def _by_range(pieces: Pieces, place: int, ends: NDArray[np.float64], threads: int) -> Any:
    return _frame(_points(pieces, threads)[0], ends, place)


def _levels(pieces: Pieces, _: int, shape: str, threads: int) -> list[tuple[int, Points]]:
    """Return the points for the levels of each range in a partition, by the range's number."""
    levels = []
    for key, rows in pieces["rows"].groupby("key"):
        # A shuffle delivers rows in any order, and the bits of a sum depend on it.
        rows = rows.sort_values("place", kind="stable")
        x, y, weights = _pooled(rows[["x", "y", "weight"]].to_numpy().T, threads)
        fitted, model = np.empty(len(y)), (shape, "squared", 0.5, -math.inf, math.inf)
        _core.isotonic(y, None, weights, None, model, fitted, threads)
        levels.append((key, _ends(x, fitted, weights)))
    return levels


def _ends(x: NDArray[Any], fitted: NDArray[Any], weights: NDArray[Any]) -> Points:
    """Return each level's first and last x, with weights that keep its total and its mean x."""
    first = np.flatnonzero(np.concatenate([[True], fitted[1:] != fitted[:-1]]))
    sizes = np.diff(first, append=len(x))
    last = first + sizes - 1
    # Halves, so that no difference overflows.
    low, high = np.repeat(x[first] / 2, sizes), np.repeat(x[last] / 2, sizes)
    along = np.divide(x / 2 - low, high - low, out=np.zeros(len(x)), where=high > low)
    shares = [np.add.reduceat(weights * share, first) for share in (1 - along, along)]
    ends = np.stack([[x[first], fitted[first], shares[0]], [x[last], fitted[last], shares[1]]], -1)
    points: Points = ends.reshape(3, -1)
    return points[:, points[2] > 0]
