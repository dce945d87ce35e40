"""Sums of scores over clusters that may span partitions, and be too many for the client.

Each partition sums the rows of each of its clusters. Dask's shuffle brings a cluster's sums
together, with its rows near the fit, and only their outer products come back.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from taufit import _core
from taufit._base.types import Floats
from taufit._dask.labels import KINDS, hashed, keys_of
from taufit._dask.pieces import Pieces
from taufit._input.labels import as_labels
from taufit._training.dask.rows import CHANGED, DaskRows, Layout
from taufit._training.scores import Near, sum_by_cluster
from taufit._training.sums import Scores, Scoring

# Levels share a read while their scores have no more columns than this.
_COLUMNS = 128
# The columns of a frame of sums that come before the numbers. For a row near the fit, "near" is 1
# plus the position of its level, and "rows" is its number; for a cluster's sums, "near" is 0.
_LABELS = ["key", "way", "place", "kind", "rows", "near"]


class _Request(NamedTuple):
    """What the workers need for the scores."""

    layout: Layout
    proof: bytes
    rows: int
    frequency: bool
    names: list[str]
    levels: list[int]
    # It has only the `levels` above.
    scoring: Scoring

    @property
    def width(self) -> int:
        """The number of a cluster's scores."""
        return len(self.levels) * len(self.scoring.transform)


class _Totals(NamedTuple):
    """Sums over the clusters of one way."""

    # The sum of ``s s'``.
    product: Floats
    # The clusters with any weight.
    clusters: Floats
    # The sums of the clusters' squares along each direction, and of the squares of those.
    squares: Floats
    fourth_powers: Floats
    # The rows whose label is of each of the `KINDS`.
    rows: Floats
    # Levels x p x p; see `Scores.noise`.
    noise: Floats


class DaskScores(Scores):
    """`Scores` of a fit on Dask."""

    def __init__(
        self,
        rows: DaskRows,
        layout: Layout,
        proof: _core.Proof,
        scoring: Scoring,
        ways: list[Any],
        frequency: bool,
    ) -> None:
        names = ["cluster", "the second cluster"][: len(ways)]
        self._partitions = rows.beside(dict(zip(names, ways, strict=True)))
        self._request = _Request(
            layout=layout,
            proof=proof.to_bytes(),
            rows=rows.x.rows,
            frequency=frequency,
            names=names,
            levels=[],
            scoring=scoring,
        )
        self._scoring, self.noise = scoring, {}
        totals = self._read([0])[: len(ways)]
        self.counts = [round(float(own.clusters)) for own in totals]
        with np.errstate(invalid="ignore"):
            self.effective = [own.squares**2 / own.fourth_powers for own in totals]

    def products(self, levels: list[int]) -> list[Floats]:
        """Return the sum of ``s s'`` over each variable's clusters, then over their crossings."""
        if not set(levels) <= set(self._request.levels):
            self._read(levels)
        rank = len(self._scoring.transform)
        first = rank * self._request.levels.index(levels[0])
        own = slice(first, first + rank * len(levels))
        return [product[own, own] for product in self._products]

    def _read(self, levels: list[int]) -> list[_Totals]:
        """Form the products of these levels and some that follow; return each way's totals."""
        count = max(len(levels), _COLUMNS // len(self._scoring.transform))
        run = range(levels[0], min(levels[0] + count, len(self._scoring.levels)))
        scoring = self._scoring._replace(levels=[self._scoring.levels[k] for k in run])
        request = self._request._replace(levels=list(run), scoring=scoring)
        parts = self._partitions.regrouped(_sums, _frame(request), self._partitions.count, request)
        totals: list[_Totals] = parts.reduce(_totals, _add, request)
        for name, own in zip(request.names, totals, strict=False):
            if own.rows.sum() != request.rows:
                raise ValueError(CHANGED)
            if len(kinds := [KINDS[k] for k in np.flatnonzero(own.rows)]) > 1:
                raise TypeError(
                    f"{name} holds {kinds[0]} in one partition and {kinds[1]} in another"
                )
        self._request, self._products = request, [own.product for own in totals]
        for place, k in enumerate(run):
            self.noise[k] = [own.noise[place] for own in totals[: len(request.names)]]
        return totals


def _frame(request: _Request, sums: Floats | None = None, **labels: Any) -> Any:
    """Return sums by cluster with their labels, or the frame of no clusters."""
    axes = request.scoring.axes
    width = max(request.width + len(axes), axes.shape[1] + 2)
    sums = np.empty((0, width)) if sums is None else sums
    sums = np.pad(sums, [(0, 0), (0, width - sums.shape[1])])
    named = {name: np.full(len(sums), labels.get(name, 0), np.int64) for name in _LABELS}
    return pd.DataFrame({**named, **{str(j): sums[:, j] for j in range(width)}})


def _sums(pieces: Pieces, place: int, request: _Request) -> Any:
    layout = request.layout
    # With the labels' columns to read as well, Dask may cut the rows otherwise than for the fit.
    if (data := layout.rows(pieces)) is None:
        return _frame(request)
    encoded = [as_labels(pieces[name], name) for name in request.names]
    ways = [(codes, *keys_of(labels)) for codes, labels in encoded]
    if len(ways) == 2:
        (first, first_keys, _), (second, second_keys, _) = ways
        codes, pairs = as_labels(first * len(second_keys) + second, "cluster")
        first, second = np.divmod(pairs, len(second_keys))
        ways.append((codes, hashed(first_keys[first]) ^ second_keys[second], 0))
    proof = layout.proof_of(data, request.proof)
    settings, frames = (request.frequency, layout.threads), []
    transform, axes, levels = request.scoring
    arrays = data.x.values, data.y, data.weights
    bands = {
        position: Near(**_core.near_rows(proof, arrays, level.window, layout.threads))
        for position, level in enumerate(levels, 1)
        if level
    }
    for way, (codes, keys, kind) in enumerate(ways):
        sums: list[tuple[Floats, Floats]] = []
        for k in request.levels:
            directions = np.einsum("ji,ki->jk", axes[: 0 if sums else None], transform)
            sums.append(sum_by_cluster(data, proof, k, codes, directions, *settings))
        # BLAS would start threads of its own in every task.
        scores = [np.einsum("gi,ij->gj", own, transform) for own, _ in sums]
        table = np.hstack([*scores, sums[0][1]])
        labels = {"key": keys, "way": way, "place": place, "kind": kind, "rows": np.bincount(codes)}
        frames.append(_frame(request, table, **labels))
        for position, near in bands.items():
            labels |= {"key": keys[codes[near.ids]], "rows": near.ids, "near": position}
            frames.append(_frame(request, near.values, **labels))
    return pd.concat(frames, ignore_index=True)


def _totals(pieces: Pieces, _: int, request: _Request) -> list[_Totals]:
    # A shuffle delivers rows in any order, and the bits of a sum depend on it.
    frame = pieces["rows"].sort_values(["place", "key", "rows"])
    axes, levels = request.scoring.axes, request.scoring.levels
    count, rank = axes.shape
    totals = []
    for way in range(2 * len(request.names) - 1):
        of_way = frame[frame["way"] == way]
        own = of_way[of_way["near"] == 0]
        by_cluster = own.drop(columns=_LABELS[1:]).groupby("key").sum()
        sums = np.array(by_cluster.to_numpy(np.float64), order="C")
        scores, squares = sums[:, : request.width], sums[:, request.width :][:, :count]
        noise = np.zeros((len(levels), count, count))
        for k, level in enumerate(levels):
            near = of_way[of_way["near"] == k + 1]
            if level and len(near):
                values = np.ascontiguousarray(near.drop(columns=_LABELS).to_numpy()[:, : rank + 2])
                codes = by_cluster.index.get_indexer(near["key"]).astype(np.int64)
                pooled = scores[:, k * rank :][:, :rank].copy()
                _core.pool_scores(values, codes, level.inverse, pooled)
                scores[:, k * rank :][:, :rank] = pooled
                shares = _core.pool_shares(values, codes, len(sums), level.axes)
                noise[k] = np.einsum("gi,gj", shares, shares)
        totals.append(
            _Totals(
                product=np.einsum("gi,gj", scores, scores),
                clusters=np.array(np.count_nonzero(squares.any(axis=1))),
                squares=squares.sum(axis=0),
                fourth_powers=(squares**2).sum(axis=0),
                rows=np.bincount(own["kind"], own["rows"], len(KINDS)).astype(np.float64),
                noise=noise,
            )
        )
    return totals


def _add(results: list[list[_Totals]], _: _Request) -> list[_Totals]:
    return [
        _Totals(*(np.sum(terms, axis=0) for terms in zip(*way, strict=True)))
        for way in zip(*results, strict=True)
    ]
