"""The sandwich of the slopes, with fixed effects partialled out under the rows' densities.

Short groups need three things that the dense formulas lack.

- The kernel is uniform. Each effect then puts one row in the window, and takes one degree of
  freedom from the sum of squares in it, and the two cancel.
- The objective bends where a row passes its group's basis row, by the room that the basis row's
  dual has on that side. So the window lies to the two sides in those proportions.
- The scores are the duals, which sum to zero in each group.
"""

from typing import Any

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.stepwise import product, triangle_of
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._input.labels import Codes
from taufit._model.model import Model
from taufit._sample.quantile import quantile
from taufit._training.exact import Exact
from taufit._training.sparse_proof import SparseProof
from taufit._training.sums import ClusterSums, LevelSums, Sandwich, SumsInMemory, require_whole

# Up to this many rows a group is short, and its window is placed by its dual.
_SHORT = 20
# Refits show a group's density if this many of its rows lie between them, for most of the rows.
_BETWEEN, _MOST_ROWS = 5, 0.9
# The scores are centred as if each group had this many more rows in the window, spread evenly.
_PRIOR_ROWS = 10
# The least density of a row, for the typical one. It keeps every effect determined.
_LEAST = 1e-8
# A refit's gap counts as at least this share of the median, so that no one row dominates.
_LEAST_GAP = 0.1


def partial_out(codes: list[Codes], weights: Any, columns: Floats, threads: int | None) -> Floats:
    """Replace each row of ``columns`` by its weighted least-squares residuals on the effects."""
    rows = columns.shape[1]
    model = np.empty((rows, 0)), codes, np.broadcast_to(0.0, rows), weights, np.empty(0)
    _core.partial_out(model, columns, threads)
    return columns


def _free_columns(model: Model, data: Data, spare: int = 0) -> Floats:
    """Return a copy of the columns that are not aliased, as rows, with ``spare`` rows after."""
    if data.x.columns > _core.MAX_COLUMNS:
        raise ValueError(
            f"with fixed effects, summary takes at most {_core.MAX_COLUMNS:,} columns of X; "
            "use fit.bootstrap()"
        )
    values, free = data.x.dense().values, np.flatnonzero(~model.aliased_mask)
    given = values if isinstance(values, list) else values.T
    columns = allocate((len(free) + spare, len(data.y)), "the columns less their effects")
    for out, j in zip(columns, free, strict=False):
        out[:] = given[j]
    return columns


def less_effects(
    training: Exact, sets: list[Codes], clusters: tuple[Codes, ...]
) -> tuple[Data, float]:
    """Return X and y less their effects, and the factor that least-squares errors then need."""
    model, data = training.model, training.data
    columns = _free_columns(model, data, 1)
    columns[-1] = data.y
    partial_out(sets, data.weights, columns, training.threads)
    x = np.zeros((data.x.columns, len(data.y)))
    x[~model.aliased_mask] = columns[:-1]
    counts = np.ones(len(data.y)) if data.weights is None else 1.0 * (data.weights > 0)
    factor = _inflation(sets, counts, clusters[0] if clusters else None)
    return Data(x.T, columns[-1], data.weights), factor


def _inflation(sets: list[Codes], counts: Any, clusters: Codes | None) -> float:
    """Return the factor on scores for the freedom that the effects not nested in clusters take."""
    factor = 1.0
    for codes in sets:
        sizes = np.bincount(codes, counts)
        if clusters is not None:
            of_label = np.zeros(len(sizes), np.int64)
            of_label[codes] = clusters
            if np.array_equal(of_label[codes], clusters):
                continue
        sizes = sizes[sizes > 1]
        factor *= sizes.sum() / (sizes - 1).sum() if len(sizes) > 1 else 1.0
    return float(np.sqrt(factor))


class WithinSums(SumsInMemory):
    """The `Sums` of the slopes alone."""

    def __init__(
        self, training: Exact, proof: SparseProof, frequency: bool, threads: int | None
    ) -> None:
        self._training, self._proof, self._threads = training, proof, threads
        self._data, self._levels = training.data, training.model.levels
        given = self._data.weights
        self.weighted = given is not None
        self.frequency = frequency = frequency and self.weighted
        if frequency:
            require_whole(given)
        weights = np.ones(len(self._data.y)) if given is None else given.astype(np.float64)
        self._unit = 1.0 if frequency else weights.max()
        self._weights = weights = weights / self._unit
        self._counts = counts = weights if frequency else 1.0 * (weights > 0)
        self._squares = weights if frequency else weights**2
        self._sizes = [np.bincount(codes, counts)[codes] for codes in proof.codes]
        self._largest = int(np.argmax([codes.max() for codes in proof.codes]))
        self._centring: list[Floats] = []
        self._last: tuple[int, Floats] | None = None

    def groups(self) -> None:
        """Return nothing: the sandwich allows for small groups."""

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Return the sums. Groups that are too short for refits get the uniform kernel."""
        model, weights, rows = self._training.model, self._weights, round(self._counts.sum())
        columns = _free_columns(model, self._data)
        self._whiten(partial_out(self._proof.codes, weights, columns, self._threads))
        spans = [_core.bandwidth(rows, tau, bofinger) for tau in self._levels]
        self.bandwidth, self._spans = map(list, zip(*spans, strict=True))
        between = 2 * min(self.bandwidth) * np.min(self._sizes, axis=0)
        long_enough = np.average(between >= _BETWEEN, weights=weights) >= _MOST_ROWS
        self._density = "uniform" if density == "quotient" and not long_enough else density
        levels = []
        for k in range(len(self._levels)):
            levels.append(self._level(k))
            if report:
                report(k + 1)
        return Sandwich(
            rows=rows,
            effective_rows=weights.sum() ** 2 / self._squares.sum(),
            transform=self.transform,
            directions=self.directions,
            levels=levels,
            density=self._density,
            # The harmonic mean over the rows.
            group_length=rows / (self._counts / self._sizes[self._largest].clip(1)).sum(),
        )

    def codes(self, way: Any) -> Codes:
        """Return each row's cluster. A variable that is None makes each row a cluster."""
        if way is None:
            return np.arange(len(self._weights))
        return self._training.labels(way, "cluster")[0]

    def _row_scores(self, level: int) -> Floats:
        """Return each row's score, as rank x rows."""
        if self._last is None or self._last[0] != level:
            dual = self._training.all_duals[level] / self._unit
            self._last = level, self._less_effects(self._centring[level]) * dual
        return self._last[1]

    def by_cluster(
        self, sandwich: Sandwich, codes: Codes, level: int, directions: Floats
    ) -> ClusterSums:
        """Return each cluster's score, and its share of the information along each direction."""
        scores = self._row_scores(level) * _inflation(self._proof.codes, self._counts, codes)
        squares = product(directions, self._columns) ** 2 * self._squares
        if codes[-1] == len(codes) - 1 and (np.diff(codes) == 1).all():
            # A row of frequency w is w observations, each with 1 / w of its score.
            return ClusterSums((scores / np.sqrt(self._counts.clip(1))).T, squares.T)
        sums = np.array([np.bincount(codes, row) for row in (*scores, *squares)], np.float64).T
        return ClusterSums(sums[:, : len(scores)], sums[:, len(scores) :])

    def _whiten(self, columns: Floats) -> None:
        scaled = columns * np.sqrt(self._squares)
        sizes = np.abs(scaled).max(axis=1)
        inverse = np.linalg.inv(triangle_of(scaled.T / sizes)) / sizes[:, None]
        self._columns = product(inverse.T, columns)
        self.transform = np.eye(len(columns))
        self.directions = np.zeros((len(self._training.model.aliased_mask), len(columns)))
        self.directions[~self._training.model.aliased_mask] = inverse

    def _less_effects(self, weights: Floats) -> Floats:
        return partial_out(self._proof.codes, weights, self._columns.copy(), self._threads)

    def _level(self, k: int) -> LevelSums:
        weights, residuals = self._weights, self._training.all_residuals[k]
        others = weights.copy()
        others[self._proof.basis(k)] = 0.0
        tied = others[residuals == 0].sum() / others.sum() if others.any() else 0.0
        crossed, centring = 0.0, np.ones(len(weights))
        if self._density == "unit":
            density = centring
        elif self._density == "quotient":
            density = self._quotients(k)
            crossed, centring = self._counts[density == 0].sum(), density + 0.01 * density.mean()
        else:
            inside, width = self._window(k, residuals, others)
            density = inside / width
            if self._density == "common":
                density = np.full(len(weights), others @ density / (others.sum() or 1.0))
            else:
                centring = inside + _PRIOR_ROWS / self._sizes[self._largest].clip(1)
        if not density.any():
            self._centring.append(weights)
            return LevelSums(
                0 * self.transform, 0 * self.transform, None, self.bandwidth[k], tied, crossed
            )
        self._centring.append(weights * centring)
        columns = self._less_effects(weights * (density / density.max() + _LEAST))
        weighted = columns * (weights * density)
        # Each group's row on the fit is measured from its neighbours, so it counts as seeing them.
        alone = not (density * others)[residuals != 0].any()
        hessian = product(weighted, columns.T)
        return LevelSums(hessian, hessian * alone, None, self.bandwidth[k], tied, crossed)

    def _window(self, k: int, residuals: Floats, others: Floats) -> tuple[Floats, Any]:
        """Return 1 for each row in the kernel's window and 0 for the rest, and its width."""
        if not others.any():
            return np.zeros(len(others)), 1.0
        counts = self._counts * (others > 0)
        middle = quantile(residuals, 0.5, weights=counts)
        reach = self._spans[k] * quantile(np.abs(residuals - middle), 0.5, weights=counts)
        if not reach:
            return np.zeros(len(others)), 1.0
        basis, codes = self._proof.basis(k), self._proof.codes[self._largest]
        duals = self._training.all_duals[k, basis] / self._unit / self._weights[basis]
        labels, places = codes.max() + 1, duals + 1 - self._levels[k]
        below = np.bincount(codes[basis], places, labels).astype(np.float64)
        below /= np.bincount(codes[basis], minlength=labels).clip(1)
        below = np.where(self._sizes[self._largest] <= _SHORT, below.clip(0, 1)[codes], 0.5)
        # The longer side reaches as far as either side of a centred window.
        widths = reach / np.maximum(below, 1 - below)
        shares = residuals / widths + below
        return 1.0 * ((shares >= 0) & (shares <= 1)), widths

    def _quotients(self, k: int) -> Floats:
        tau, h = self._levels[k], self.bandwidth[k]
        low, high = self._proof.refit(self._data, [tau - h, tau + h], self._threads).T
        gaps = high - low
        apart = (gaps > 1e-12 * (np.abs(low) + np.abs(high))) & (self._weights > 0)
        if not apart.any():
            return np.zeros(len(gaps))
        # The inverse of a gap that spans N rows is too large by N / (N - 1) on average.
        noise = sum(1 / (2 * h * sizes.clip(1)) for sizes in self._sizes)
        gaps = gaps.clip(_LEAST_GAP * np.median(gaps[apart]))
        return np.asarray(apart * 2 * h / gaps * np.clip(1 - noise, 0.5, None))
