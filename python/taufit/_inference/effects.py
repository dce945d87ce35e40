"""The sandwich of the slopes, with fixed effects partialled out under the rows' densities.

Short groups need three things that the dense formulas lack.

- The kernel is uniform. Each effect then puts one row in the window, and takes one degree of
  freedom from the sum of squares in it, and the two cancel.
- The objective bends where a row passes its group's basis row, by the room that the basis row's
  dual has on that side. So the window lies to the two sides in those proportions.
- The scores are the duals, which sum to zero in each group.
"""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from taufit import _core
from taufit._inference.clusters import Scores
from taufit._inference.covariance import Array
from taufit._inference.findings import Findings
from taufit._inference.sandwich import Level, Sandwich
from taufit._inference.stepwise import product, triangle_of
from taufit._inference.sums import Sums
from taufit._input.data import Data
from taufit._input.labels import Codes
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.sample import quantile

if TYPE_CHECKING:
    from taufit._quantile.model import LinearModel
    from taufit._quantile.result import QuantileFit
    from taufit._sparse.result import SparseFit

_WITHIN_KERNEL = "kernel sandwich within fixed effects"
# Up to this many rows a group is short, and its window is placed by its dual.
_SHORT = 20
# Refits show a group's density if this many of its rows lie between them, for most of the rows.
_BETWEEN, _MOST_ROWS = 5, 0.9
# With fewer rows of each group in the tail, the bias of short panels is worth a note.
_TAIL_ROWS = 5
# The scores are centred as if each group had this many more rows in the window, spread evenly.
_PRIOR_ROWS = 10
# The least density of a row, for the typical one. It keeps every effect determined.
_LEAST = 1e-8
# A refit's gap counts as at least this share of the median, so that no one row dominates.
_LEAST_GAP = 0.1


def partial_out(codes: list[Codes], weights: Any, columns: Array, threads: int | None) -> Array:
    """Replace each row of ``columns`` by its weighted least-squares residuals on the effects."""
    rows = columns.shape[1]
    model = np.empty((rows, 0)), codes, np.broadcast_to(0.0, rows), weights, np.empty(0)
    _core.partial_out(model, columns, threads)
    return columns


def _free_columns(fit: "LinearModel", data: Data, spare: int = 0) -> Array:
    """Return a copy of the columns that are not aliased, as rows, with ``spare`` rows after."""
    if data.x.columns > _core.MAX_COLUMNS:
        raise ValueError(
            f"with fixed effects, summary takes at most {_core.MAX_COLUMNS:,} columns of X; "
            "use fit.bootstrap()"
        )
    values, free = data.x.dense().values, np.flatnonzero(~fit.aliased)
    given = values if isinstance(values, list) else values.T
    columns = allocate((len(free) + spare, len(data.y)), "the columns less their effects")
    for out, j in zip(columns, free, strict=False):
        out[:] = given[j]
    return columns


def within(fit: "LinearModel", ways: tuple[Codes, ...]) -> tuple[Data, float]:
    """Return X and y less their effects, and the factor that least-squares errors then need."""
    data, proof = cast("SparseFit", fit)._sparse_rows("plot(least_squares=True)")
    columns = _free_columns(fit, data, 1)
    columns[-1] = data.y
    partial_out(proof.codes, data.weights, columns, fit._threads)
    x = np.zeros((data.x.columns, len(data.y)))
    x[~fit.aliased] = columns[:-1]
    counts = np.ones(len(data.y)) if data.weights is None else 1.0 * (data.weights > 0)
    factor = _inflation(proof.codes, counts, ways[0] if ways else None)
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


class EffectsSandwich(Sandwich):
    """A `Sandwich` of the slopes alone."""

    def __init__(
        self,
        fit: "QuantileFit",
        settings: tuple[str, bool, bool],
        threads: int | None,
        progress: object,
    ) -> None:
        self._density, bofinger, frequency = settings
        self._fit, self._levels, self._threads = fit, fit._levels, threads
        self._data, self._proof = data, proof = cast("SparseFit", fit)._sparse_rows("summary")
        weights = np.ones(fit.rows) if data.weights is None else data.weights.astype(np.float64)
        self._unit = 1.0 if frequency else weights.max()
        self._weights = weights = weights / self._unit
        self._counts = counts = weights if frequency else 1.0 * (weights > 0)
        self._squares = weights if frequency else weights**2
        self.rows = round(counts.sum())
        self._effective_rows = weights.sum() ** 2 / self._squares.sum()
        self._sizes = [np.bincount(codes, counts)[codes] for codes in proof.codes]
        self._largest = int(np.argmax([codes.max() for codes in proof.codes]))
        self._whiten(partial_out(proof.codes, weights, _free_columns(fit, data), threads))

        spans = [_core.bandwidth(self.rows, tau, bofinger) for tau in self._levels]
        self.bandwidth, self._spans = map(list, zip(*spans, strict=True))
        between = 2 * min(self.bandwidth) * np.min(self._sizes, axis=0)
        long_enough = np.average(between >= _BETWEEN, weights=weights) >= _MOST_ROWS
        if self._density == "quotient" and not long_enough:
            self._density, self.substitute = "uniform", ("ker", _WITHIN_KERNEL)
        self._centring: list[Array] = []
        self._last: tuple[int, Array] | None = None
        self._found = []
        with reporting(progress, len(self._levels), "level") as report:
            for k in range(len(self._levels)):
                self._found.append(self._level(k))
                if report:
                    report(k + 1)

    def scores(self, level: int) -> Array:
        """Return each row's score, as rank x rows."""
        if self._last is None or self._last[0] != level:
            dual = np.atleast_2d(self._fit.dual)[level] / self._unit
            self._last = level, self._less_effects(self._centring[level]) * dual
        return self._last[1]

    def cluster_sums(self, codes: Codes, level: int, directions: Array) -> tuple[Array, Array]:
        """Return each cluster's score, and its share of the information along each direction."""
        scores = self.scores(level) * _inflation(self._proof.codes, self._counts, codes)
        squares = product(directions, self._columns) ** 2 * self._squares
        if codes[-1] == len(codes) - 1 and (np.diff(codes) == 1).all():
            # A row of frequency w is w observations, each with 1 / w of its score.
            return (scores / np.sqrt(self._counts.clip(1))).T, squares.T
        sums = np.array([np.bincount(codes, row) for row in (*scores, *squares)], np.float64).T
        return sums[:, : len(scores)], sums[:, len(scores) :]

    def _check_rows(self, findings: Findings) -> None:
        super()._check_rows(findings)
        if self.substitute:
            findings.caution(None, "the groups are too short for se='nid', so the kernel was used")
        # The harmonic mean over the rows, which is the rows for each effect of the largest set.
        length = self.rows / (self._counts / self._sizes[self._largest].clip(1)).sum()
        for k, tau in enumerate(self._levels):
            if tau != 0.5 and length * min(tau, 1 - tau) < _TAIL_ROWS:
                findings.caution(
                    k, f"groups of about {length:.3g} rows bias the slopes towards those of the "
                    "median, if they differ, and the intervals do not allow for that"
                )  # fmt: skip

    def _whiten(self, columns: Array) -> None:
        scaled = columns * np.sqrt(self._squares)
        sizes = np.abs(scaled).max(axis=1)
        inverse = np.linalg.inv(triangle_of(scaled.T / sizes)) / sizes[:, None]
        self._columns = product(inverse.T, columns)
        self.transform = np.eye(len(columns))
        self.directions = np.zeros((len(self._fit.aliased), len(columns)))
        self.directions[~self._fit.aliased] = inverse

    def _less_effects(self, weights: Array) -> Array:
        return partial_out(self._proof.codes, weights, self._columns.copy(), self._threads)

    def _level(self, k: int) -> Level:
        weights, residuals = self._weights, np.atleast_2d(self._fit.residuals)[k]
        others = weights.copy()
        others[np.atleast_2d(self._fit.basis)[k]] = 0.0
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
            return Level(0 * self.transform, 0 * self.transform, None, tied, crossed)
        self._centring.append(weights * centring)
        columns = self._less_effects(weights * (density / density.max() + _LEAST))
        weighted = columns * (weights * density)
        # Each group's row on the fit is measured from its neighbours, so it counts as seeing them.
        alone = not (density * others)[residuals != 0].any()
        hessian = product(weighted, columns.T)
        return Level(hessian, hessian * alone, None, tied, crossed)

    def _window(self, k: int, residuals: Array, others: Array) -> tuple[Array, Any]:
        """Return 1 for each row in the kernel's window and 0 for the rest, and its width."""
        if not others.any():
            return np.zeros(len(others)), 1.0
        counts = self._counts * (others > 0)
        middle = quantile(residuals, 0.5, weights=counts)
        reach = self._spans[k] * quantile(np.abs(residuals - middle), 0.5, weights=counts)
        if not reach:
            return np.zeros(len(others)), 1.0
        basis, codes = np.atleast_2d(self._fit.basis)[k], self._proof.codes[self._largest]
        duals = np.atleast_2d(self._fit.dual)[k, basis] / self._unit / self._weights[basis]
        labels, places = codes.max() + 1, duals + 1 - self._levels[k]
        below = np.bincount(codes[basis], places, labels).astype(np.float64)
        below /= np.bincount(codes[basis], minlength=labels).clip(1)
        below = np.where(self._sizes[self._largest] <= _SHORT, below.clip(0, 1)[codes], 0.5)
        # The longer side reaches as far as either side of a centred window.
        widths = reach / np.maximum(below, 1 - below)
        shares = residuals / widths + below
        return 1.0 * ((shares >= 0) & (shares <= 1)), widths

    def _quotients(self, k: int) -> Array:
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


class EffectsScores(Scores):
    """The `Scores` of an `EffectsSandwich`. A variable that is None makes each row a cluster."""

    def __init__(self, fit: "QuantileFit", sandwich: Sandwich, *others: Any) -> None:
        self._sandwich = cast("EffectsSandwich", sandwich)
        super().__init__(fit, sandwich, *others)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_sandwich": None}

    def _codes_of(self, way: Any) -> Codes:
        return np.arange(self._fit.rows) if way is None else super()._codes_of(way)

    def _sum(
        self, codes: Codes, level: int, directions: Array | None = None
    ) -> tuple[Array, Array]:
        self._fit._training_rows("summary")
        directions = np.empty((0, len(self._transform))) if directions is None else directions
        return self._sandwich.cluster_sums(codes, level, directions)


class EffectsSums(Sums):
    """`Sums` with fixed effects."""

    sandwich = EffectsSandwich
    scores = EffectsScores
    by_rows = True

    def default_method(self, clustered: bool) -> str:
        """Return the kernel, since refits all but meet at the rows of short groups."""
        return "ker"

    def uniform_kernel(self, clustered: bool) -> str:
        """Return its title; see `Sums`."""
        return _WITHIN_KERNEL

    def require_offered(self, se: str, clustered: bool) -> None:
        """Raise unless this method can be used."""
        if self._fit.aliased.all():
            raise ValueError("the fixed effects leave no coefficient to summarize")
        if se == "rank":
            raise ValueError("se='rank' is not offered with fixed effects; use 'ker' or 'boot'")
        if se == "boot" and self.frequency and not clustered:
            raise ValueError(
                "with fixed effects, se='boot' takes weight_type='frequency' only with a cluster"
            )

    def check_groups(self, bandwidths: list[float], findings: Findings) -> None:
        """Do nothing: the sandwich allows for small groups."""
