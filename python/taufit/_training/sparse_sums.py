"""The sums of the default errors over a sparse X, at a cost that follows its non-zeros.

Coordinates in which ``X'WX`` is the identity would make every sum dense, so these keep those of
`coordinates_of`. Only the link between levels needs the others; see `SparseSmoothed.whitened`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack  # type: ignore[import-untyped]

from taufit import _core
from taufit._base.cached import cached_property
from taufit._base.memory import allocate
from taufit._base.stepwise import product
from taufit._base.types import Floats, Integers, Mask
from taufit._training.exact import Exact
from taufit._training.meat import DENSE_SHARE
from taufit._training.scores import ClusterSums, SumsInMemory
from taufit._training.sparse_columns import coordinates_of
from taufit._training.sums import (
    Dependence,
    Sandwich,
    Scores,
    Scoring,
    Smoothed,
    SmoothedLevel,
    Sums,
)

# If the other columns leave less than this share of a column's sum of squares, normal equations
# lose over half the digits, and the dense route's orthogonal coordinates are needed.
_LEAST_PIVOT = 1e-8
# At its peak a summary holds about this many square matrices for each level.
_SQUARES = 8
# Rows are multiplied out a block at a time, of about this many values.
_BLOCK_VALUES = 1 << 21
# This share of J makes a sum over only some of the rows definite, and is lost in the covariance.
_RIDGE = 1e-13
# A coefficient depends on a row if their squared correlation is more than rounding.
_DEPENDS = 1e-12


class _Sample(NamedTuple):
    """A fit at its rows of positive weight, as the core takes it."""

    response: Floats
    # How many observations each row is, and the weight of one.
    counts: Floats
    scales: Floats
    taus: list[float]
    residuals: Floats


class _Factors(NamedTuple):
    """A `SmoothedLevel`, with each row's factor v in place of a matrix ``sum v x x'``."""

    sparsity: float
    shift: Floats
    rival: Floats
    hessian: Floats
    variance: Floats
    smoothing: Floats
    heap: Floats
    # Each row's smoothed score and its density, times its weight.
    score: Floats
    density: Floats


class _Rows:
    """The rows of positive weight, and the sums over them under any factors."""

    def __init__(self, x: Any, ids: Integers, threads: int | None) -> None:
        self.x, self.ids, self.rank = x, ids, x.shape[1]
        arrays = x.indptr.astype(np.int64), x.indices.astype(np.int32), x.data, self.rank
        self.core = _core.SparseGram(arrays, threads)

    def weighted(self, factors: Floats) -> Any:
        """Return each row times its factor."""
        x = self.x
        values = x.data * np.repeat(factors, np.diff(x.indptr))
        return csr_array((values, x.indices, x.indptr), shape=x.shape)

    def gram(self, factors: Floats) -> Floats:
        """Return ``sum v x x'``."""
        out = allocate((self.rank, self.rank), "the covariance")
        return np.asarray((self.x.T @ self.weighted(factors)).toarray(out=out))

    def inverse(self, factors: Floats) -> Floats:
        """Return the inverse of that sum."""
        out = allocate((self.rank, self.rank), "the covariance")
        self.core.inverse(factors, out)
        return out

    def root(self, factors: Floats) -> Any:
        """Return its lower Cholesky factor, which is sparse unless it has filled in."""
        values, rows, starts = self.core.root(factors)
        root = csc_array((values, rows, starts.astype(np.int64)), shape=(self.rank, self.rank))
        return root.toarray() if root.nnz > DENSE_SHARE * self.rank**2 else root

    def by_cluster(self, factors: Floats, codes: Integers, count: int) -> Any:
        """Return ``sum v x`` for each cluster, as a sparse matrix."""
        members = csc_array((factors, codes, np.arange(len(codes) + 1)), (count, len(codes)))
        return members.tocsr() @ self.x

    def shares(self, factors: Floats, codes: Integers, count: int, axes: Floats) -> Floats:
        """Return ``sum v (a'x)^2`` for each cluster, and each of the ``axes``."""
        return self.core.shares(axes, factors, codes, count).reshape(len(axes), count).T


class _Near(NamedTuple):
    """A `Pool` of all the rows, which holds the whole of their scores."""

    rows: _Rows
    factors: _Factors

    def completed(self, scores: Any, codes: Integers, inverse: Floats | None) -> Any:
        rows, codes, count = self.rows, codes[self.rows.ids], scores.shape[0]
        sums = rows.by_cluster(self.factors.score, codes, count)
        if inverse is None:
            return sums
        # As in the core, each cluster's pull on the fit is undone by one Newton step.
        order, moved = np.argsort(codes), np.empty(len(codes))
        ordered, step = codes[order], max(_BLOCK_VALUES // rows.rank, 1)
        for first in range(0, count, step):
            own = order[slice(*np.searchsorted(ordered, [first, first + step]))]
            x, pulls = rows.x[own].tocoo(), sums[first : first + step] @ inverse
            terms = x.data * pulls[codes[own][x.row] - first, x.col]
            moved[own] = np.bincount(x.row, terms, len(own))
        return sums + rows.by_cluster(self.factors.density * moved, codes, count)

    def shares(self, codes: Integers, count: int, axes: Floats) -> Floats:
        return self.rows.shares(self.factors.density, codes[self.rows.ids], count, axes)


class SparseSmoothed(Smoothed):
    """A `Smoothed` with what each coefficient's own error needs. Its methods give the rest.

    Its ``directions`` are a sparse matrix, and its noise has only the diagonal right. Its levels
    lack what a heap, a rival and smoothing add, which is in `own_terms`.
    """

    sums: "SparseSums"

    @property
    def scoring(self) -> Scoring:
        """The means to sum the scores."""
        return Scoring(self.transform, self.sums.plain_axes, self.levels)

    def own_terms(self, with_scores: bool) -> Floats | None:
        """Return `Covariance.own`, or None if no level has such terms."""
        found = [
            level and self.sums.own_root(k, level, with_scores)
            for k, level in enumerate(self.levels)
        ]
        if not (roots := {k: root for k, root in enumerate(found) if root is not None}):
            return None
        width, rank = self.directions.shape
        terms = np.zeros((len(found), width, rank + 1))
        for k, root in roots.items():
            terms[k] = self.directions @ root
        return terms

    def with_noise(self, columns: Integers) -> Smoothed:
        """Return the parts from which the noise among these coefficients follows, in full."""
        levels = [
            level and self.sums.with_noise(k, level, columns) for k, level in enumerate(self.levels)
        ]
        return Smoothed(*self)._replace(directions=np.empty((len(columns), 0)), levels=levels)

    def whitened(self) -> Smoothed:
        """Return the parts that link the levels, in coordinates where ``X'WX`` is the identity."""
        return self.sums.whitened(self)


class SparseSums(SumsInMemory):
    """The `Sums` of a sparse X. The classical methods read a ``dense`` copy."""

    def __init__(
        self, training: Exact, frequency: bool, threads: int | None, dense: Callable[[], Sums]
    ) -> None:
        super().__init__(training, training.data, frequency)
        self._exact, self._threads, self._make_dense = training, threads, dense
        self._dense: Sums | None = None

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Return the sums of the dense copy; see `Sums`."""
        self._dense = self._make_dense()
        return self._dense.sandwich(density, bofinger, report)

    def scores(self, scoring: Scoring, dependence: Dependence) -> Scores:
        """Return the scores; see `Sums`."""
        scores = self._dense.scores if self._dense else super().scores
        return scores(scoring, dependence)

    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        """Return the sums; see `Sums`."""
        directions = self._read_rows()
        rows, sample = self._rows, self._sample
        # Only to raise now, if there is no room.
        allocate((_SQUARES * len(sample.taus), rows.rank, rows.rank), "the covariance")
        root = rows.root(self._weights)
        if not (root.diagonal() ** 2 >= _LEAST_PIVOT * (root**2).sum(axis=1)).all():
            self._dense = self._make_dense()
            return self._dense.smoothed(dependence, report)
        found = rows.core.smoothed(sample, report)
        self._factors = [level and _Factors(**level) for level in found["levels"]]
        pairs = zip(sample.taus, self._factors, strict=True)
        smoothed = SparseSmoothed(
            rows=float(sample.counts.sum()),
            effective_rows=float(self._weights.sum()),
            transform=np.empty((0, 0)),
            directions=directions * found["unit"],
            levels=[own and self._level(tau, own, dependence.needs_scores) for tau, own in pairs],
            lone=self._lone(found["lone_rows"]),
            group_length=None,
        )
        smoothed.sums = self
        return smoothed

    def by_cluster(
        self, scoring: Scoring, codes: Integers, level: int, axes: Floats
    ) -> ClusterSums:
        """Return each cluster's share of the information. All of its score is in `near`."""
        rows, count = self._rows, int(codes.max()) + 1
        scores, squares = csr_array((count, rows.rank)), self._weights * self._sample.scales
        return ClusterSums(scores, rows.shares(squares, codes[rows.ids], count, axes))

    def near(self, level: int, window: bytes) -> _Near:
        """Return all the rows of positive weight."""
        return _Near(self._rows, self._factors[level])

    def side_by_side(self, levels: Iterator[list[Any]], count: int) -> list[Any]:
        """Return sparse matrices; see `SumsInMemory`."""
        return [hstack(way, format="csr") for way in zip(*levels, strict=True)]

    @cached_property
    def plain_axes(self) -> Floats:
        """For each coefficient c, the multiple a of ``G^-1 c`` with ``a'Ga = 1``; G is X'WX."""
        return self._axes(self._rows.inverse(self._weights))

    def own_root(self, k: int, level: SmoothedLevel, with_scores: bool) -> Floats | None:
        """Return a root of what a heap, a rival and any smoothing of scores add at one level."""
        factors = self._factors[k]
        middle = factors.heap + factors.smoothing if with_scores else factors.heap
        if not (middle.any() or factors.rival.any()):
            return None
        root = self._rows.root(middle + _RIDGE * factors.variance)
        return np.column_stack([product(level.inverse, root), factors.rival])

    def with_noise(self, k: int, level: SmoothedLevel, columns: Integers) -> SmoothedLevel:
        """Return the level at position ``k``, with the whole noise among some coefficients."""
        rows, factors = self._rows, self._factors[k]
        axes = self._axes(level.inverse)[columns]
        by_column, noise = axes.T.copy(), np.zeros((2, len(axes), len(axes)))
        terms = np.sqrt(self._noise_factors(factors))
        step = max(_BLOCK_VALUES // max(len(axes), 1), 1)
        for first in range(0, len(rows.ids), step):
            squares = np.square(rows.x[first : first + step] @ by_column)
            for total, own in zip(noise, terms[:, first : first + step], strict=True):
                shares = squares * own[:, None]
                total += shares.T @ shares
        per_total = _per_total(axes, rows.root(factors.variance))
        return level._replace(
            variance=rows.gram(factors.variance),
            smoothing=rows.gram(factors.smoothing),
            axes=axes,
            bread_noise=noise[0],
            meat_noise=noise[1] * per_total * per_total[:, None],
        )

    def whitened(self, found: Smoothed) -> Smoothed:
        """Return `SparseSmoothed.whitened`."""
        rows = self._rows
        root = rows.root(self._weights)
        whitening = product(rows.inverse(self._weights), root)
        levels = [
            level
            and level._replace(
                inverse=product(product(root.T, level.inverse), root),
                variance=product(product(whitening.T, rows.gram(own.variance)), whitening),
                root=None,
            )
            for level, own in zip(found.levels, self._factors, strict=True)
        ]
        return Smoothed(*found)._replace(directions=found.directions @ whitening, levels=levels)

    def _read_rows(self) -> Any:
        """Take in the rows of positive weight, and return `Coordinates.directions`."""
        model, data = self._exact.model, self.data
        x: Any = data.x.values
        weights = np.ones(len(data.y)) if data.weights is None else data.weights.astype(np.float64)
        ids = np.flatnonzero(weights)
        weights, ones = weights[ids], np.ones(len(ids))
        counts, scales = (weights, ones) if self.frequency else (ones, weights / weights.max())
        # The weights then add up to Kish's effective number of rows.
        scales = scales * (np.sum(counts * scales) / np.sum(counts * scales**2))
        residuals = self._exact.all_residuals.take(ids, axis=1)
        self._sample = _Sample(
            data.y[ids].astype(np.float64), counts, scales, model.levels, residuals
        )
        self._weights = counts * scales
        x, directions = coordinates_of(model, x if len(ids) == len(data.y) else x[ids])
        self._rows = _Rows(x, ids, self._threads)
        largest = abs(directions).max(axis=1).toarray().reshape(-1, 1)
        self._coefficients = csr_array(directions.multiply(1 / np.where(largest > 0, largest, 1)))
        return directions

    def _axes(self, inverse: Floats) -> Floats:
        """Return `SmoothedLevel.axes`, for the matrix that has this inverse."""
        axes = self._coefficients @ inverse
        entries = self._coefficients.tocoo()
        terms = entries.data * axes[entries.row, entries.col]
        squares = np.bincount(entries.row, terms, len(axes))
        axes *= (np.where(squares > 0, squares, np.inf) ** -0.5)[:, None]
        return np.asarray(axes)

    def _noise_factors(self, factors: _Factors) -> list[Floats]:
        """Return the squares of each row's factors in H and in J, summed over its observations."""
        return [own**2 / self._sample.counts for own in (factors.density, factors.variance)]

    def _level(self, tau: float, factors: _Factors, with_scores: bool) -> SmoothedLevel:
        rows, unused = self._rows, np.empty((0, 0))
        inverse, root = rows.inverse(factors.hessian), rows.root(factors.variance)
        axes = self._axes(inverse)
        bread, meat = rows.core.fourth_powers(axes, *self._noise_factors(factors))
        square = len(axes), len(axes)
        return SmoothedLevel(
            inverse=inverse,
            sparsity=factors.sparsity,
            variance=unused,
            smoothing=np.zeros(()),
            shift=factors.shift,
            heap=np.zeros(()),
            rival=np.zeros(()),
            axes=axes if with_scores else unused,
            bread_noise=np.broadcast_to(bread, square),
            meat_noise=np.broadcast_to(meat * _per_total(axes, root) ** 2, square),
            window=b"",
            root=root / np.sqrt(tau * (1 - tau)),
        )

    def _lone(self, lone_rows: list[int]) -> Mask:
        """Return the coefficients that depend on any of these rows, whose leverage is 1."""
        if not lone_rows:
            return np.zeros(self._coefficients.shape[0], np.bool_)
        along = self._rows.x[lone_rows] @ self.plain_axes.T
        return np.asarray((self._sample.scales[lone_rows, None] * along**2 > _DEPENDS).any(axis=0))


def _per_total(axes: Floats, root: Any) -> Floats:
    """Return ``1 / a'Ja`` for each of the axes, or 0 for one of zeros, given a root of J."""
    along = product(axes, root)
    totals = np.einsum("jk,jk->j", along, along)
    return np.asarray(1 / np.where(totals > 0, totals, np.inf))
