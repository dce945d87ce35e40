"""Sums of scores over clusters that may span partitions, and be too many for the client.

Each partition sums the rows of each of its clusters. Dask's shuffle brings a cluster's sums
together, and only their outer products come back.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._dask.partitions import Partitions, Pieces
from taufit._dask.rows import Layout
from taufit._extras import import_extra
from taufit._inference.clusters import Scores, sum_by_cluster
from taufit._inference.covariance import Array
from taufit._inference.findings import Findings
from taufit._inference.sandwich import Sandwich
from taufit._input.data import require_same_index
from taufit._input.labels import Codes, as_labels, require_column

if TYPE_CHECKING:
    from taufit._dask.regression import DaskFit
    from taufit._quantile.result import QuantileFit

# Levels share a read while their scores have no more columns than this.
_COLUMNS = 128
# The columns of a frame of sums that come before the numbers.
_LABELS = ["key", "way", "place"]


class _Request(NamedTuple):
    layout: Layout
    proof: bytes
    checksums: dict[int, int]
    frequency: bool
    names: list[str]
    levels: list[int]
    transform: Array
    directions: Array

    @property
    def width(self) -> int:
        """The number of a cluster's scores."""
        return len(self.levels) * len(self.transform)


class DaskScores(Scores):
    """`Scores` of a fit on Dask."""

    def __init__(
        self,
        fit: "QuantileFit",
        sandwich: Sandwich,
        ways: list[Any],
        settings: tuple[bool, int | None],
        findings: Findings,
    ) -> None:
        rows, layout, proof = cast("DaskFit", fit)._on_dask(settings[1])
        names = ["cluster", "the second cluster"][: len(ways)]
        for way in ways:
            require_column(way, "cluster")
        self._partitions: Partitions | None = Partitions(
            {**rows.arguments, **dict(zip(names, ways, strict=True))}
        )
        data = layout, proof.to_bytes(), rows.checksums, settings[0], names
        self._request = _Request(*data, [], sandwich.transform, self._directions(sandwich))
        self._level_count = len(fit._levels)
        totals = self._read([0])[: len(ways)]
        self.counts = [round(float(count)) for _, count, _, _ in totals]
        with np.errstate(invalid="ignore"):
            effective = [sums**2 / squares for _, _, sums, squares in totals]
        self._check("clusters", effective, findings)

    @property
    def codes(self) -> tuple[Codes, ...]:
        """Nothing: they stay on the workers."""
        return ()

    def products(self, levels: list[int]) -> list[Array]:
        """Return the sum of ``s s'`` over each variable's clusters, then over their crossings."""
        if not set(levels) <= set(self._request.levels):
            self._read(levels)
        rank = len(self._request.transform)
        first = rank * self._request.levels.index(levels[0])
        own = slice(first, first + rank * len(levels))
        return [product[own, own] for product in self._products]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_partitions": None}

    def _read(self, levels: list[int]) -> list[list[Array]]:
        """Form the products of these levels and some that follow; return each way's totals."""
        if self._partitions is None:
            raise ValueError("this needs the training rows, which a pickled summary does not hold")
        count = max(len(levels), _COLUMNS // len(self._request.transform))
        run = range(levels[0], min(levels[0] + count, self._level_count))
        request = self._request._replace(levels=list(run))
        parts = self._partitions.regrouped(_sums, _frame(request), self._partitions.count, request)
        totals: list[list[Array]] = parts.reduce(_totals, _add, request)
        self._request, self._products = request, [own[0] for own in totals]
        return totals


def _frame(request: _Request, sums: Array | None = None, **labels: Any) -> Any:
    """Return sums by cluster with their labels, or the frame of no clusters."""
    width = request.width + len(request.directions)
    sums = np.empty((0, width)) if sums is None else sums
    pandas = import_extra("pandas", "dask", "Clustering on Dask")
    named = {name: np.full(len(sums), labels.get(name, 0), np.int64) for name in _LABELS}
    return pandas.DataFrame({**named, **{str(j): sums[:, j] for j in range(width)}})


def _keys(labels: NDArray[Any]) -> Codes:
    """Return 64 bits for each label, the same in any partition."""
    pandas = import_extra("pandas", "dask", "Clustering on Dask")
    if labels.dtype.kind == "O":
        labels = pandas.Series(labels).infer_objects().to_numpy()
    if labels.dtype.kind == "f":
        # One file may hold as floats what another holds as integers.
        floats = labels.astype(np.float64)
        whole = (floats == np.rint(floats)) & (np.abs(floats) < 2.0**63)
        labels = np.where(whole, np.where(whole, floats, 0).astype(np.int64), floats.view(np.int64))
    elif labels.dtype.kind in "biu":
        labels = labels.astype(np.int64)
    return np.asarray(pandas.util.hash_array(labels, categorize=False)).view(np.int64)


def _sums(pieces: Pieces, place: int, request: _Request) -> Any:
    layout = request.layout
    if (data := layout.data(pieces, place)) is None:
        return _frame(request)
    require_same_index({name: pieces[name] for name in ["y", *request.names]})
    encoded = [as_labels(pieces[name], name) for name in request.names]
    ways = [(codes, _keys(labels)) for codes, labels in encoded]
    if len(ways) == 2:
        (first, first_keys), (second, second_keys) = ways
        codes, pairs = as_labels(first * len(second_keys) + second, "cluster")
        first, second = np.divmod(pairs, len(second_keys))
        ways.append((codes, _keys(first_keys[first]) ^ second_keys[second]))
    checksum = request.checksums[place]
    proof = _core.Proof.of_partition(request.proof, layout.intercept, len(data.y), checksum)
    settings, frames = (request.frequency, layout.threads), []
    for way, (codes, keys) in enumerate(ways):
        sums: list[tuple[Array, Array]] = []
        for level in request.levels:
            directions = request.directions[: 0 if sums else None]
            sums.append(sum_by_cluster(data, (proof, level), codes, directions, settings))
        # BLAS would start threads of its own in every task.
        scores = [np.einsum("gi,ij->gj", own, request.transform) for own, _ in sums]
        table = np.hstack([*scores, sums[0][1]])
        frames.append(_frame(request, table, key=keys, way=way, place=place))
    return import_extra("pandas", "dask", "Clustering on Dask").concat(frames, ignore_index=True)


def _totals(pieces: Pieces, _: int, request: _Request) -> list[list[Array]]:
    """Return for each way ``sum s s'``, the clusters with weight, and two sums of their squares."""
    # A shuffle delivers rows in any order, and the bits of a sum depend on it.
    frame = pieces["rows"].sort_values(["place", "key"])
    totals: list[list[Any]] = []
    for way in range(2 * len(request.names) - 1):
        own = frame[frame["way"] == way].drop(columns=["way", "place"])
        sums = np.ascontiguousarray(own.groupby("key").sum().to_numpy(np.float64))
        scores, squares = sums[:, : request.width], sums[:, request.width :]
        count, product = np.count_nonzero(squares.any(axis=1)), np.einsum("gi,gj", scores, scores)
        totals.append([product, np.array(count), squares.sum(axis=0), (squares**2).sum(axis=0)])
    return totals


def _add(results: list[list[list[Array]]], _: _Request) -> list[list[Array]]:
    return [
        [np.sum(terms, axis=0) for terms in zip(*way, strict=True)]
        for way in zip(*results, strict=True)
    ]
