"""Rows with fixed effects, as inference takes them: the slopes, with the effects partialled out."""

from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._input.labels import Codes
from taufit._model.model import Model
from taufit._training.exact import Exact
from taufit._training.memory import InMemory
from taufit._training.scores import ClusterSums, Near, SumsInMemory
from taufit._training.sums import Dependence, Sandwich, Scoring, Smoothed


def partial_out(codes: list[Codes], weights: Any, columns: Floats, threads: int | None) -> Floats:
    """Replace each row of ``columns`` by its weighted least-squares residuals on the effects."""
    rows = columns.shape[1]
    model = np.empty((rows, 0)), codes, np.broadcast_to(0.0, rows), weights, np.empty(0)
    _core.partial_out(model, columns, threads)
    return columns


def free_columns(model: Model, data: Data, spare: int = 0) -> Floats:
    """Return a copy of the columns that are not aliased, as rows, with ``spare`` rows after."""
    if data.x.columns > _core.MAX_COLUMNS:
        raise ValueError(
            f"with fixed effects, summary takes at most {_core.MAX_COLUMNS:,} columns of X; "
            "use fit.bootstrap()"
        )
    values, free = data.x.dense().values, np.flatnonzero(~model.aliased_mask)
    given = list(values if isinstance(values, list) else values.T)
    given[:0] = [1.0] * model.schema.intercept
    columns = allocate((len(free) + spare, len(data.y)), "the columns less their effects")
    for out, j in zip(columns, free, strict=False):
        out[:] = given[j]
    return columns


def less_effects(
    training: InMemory, sets: list[Codes], clusters: tuple[Codes, ...]
) -> tuple[Data, float]:
    """Return X and y less their effects, and the factor that least-squares errors then need."""
    model, data = training.model, training.data
    columns = free_columns(model, data, 1)
    columns[-1] = data.y
    partial_out(sets, data.weights, columns, training.threads)
    x = np.zeros((data.x.columns, len(data.y)))
    x[~model.aliased_mask] = columns[:-1]
    counts = np.ones(len(data.y)) if data.weights is None else 1.0 * (data.weights > 0)
    factor = inflation(sets, counts, clusters[0] if clusters else None)
    return Data(x.T, columns[-1], data.weights), factor


def inflation(sets: list[Codes], counts: Any, clusters: Codes | None) -> float:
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


class Panel(NamedTuple):
    """A fit with fixed effects, as the core takes it."""

    columns: Floats
    sets: list[Codes]
    response: Floats
    weights: Floats
    frequency: bool
    taus: list[float]
    residuals: Floats


class WithinSums(SumsInMemory):
    """The `Sums` of the slopes alone."""

    def __init__(
        self, training: Exact, sets: list[Codes], frequency: bool, threads: int | None
    ) -> None:
        super().__init__(training, training.data, frequency)
        self._exact, self._sets, self._threads = training, sets, threads
        # Those of each level, and last the rows under their squared weights.
        self._near: list[Near] = []

    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        """Return the sums; see `Sums`."""
        model, data = self._exact.model, self.data
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        panel = Panel(
            columns=free_columns(model, data),
            sets=self._sets,
            response=np.ascontiguousarray(data.y, np.float64),
            weights=np.ascontiguousarray(weights, np.float64),
            frequency=self.frequency,
            taus=model.levels,
            residuals=self._exact.all_residuals,
        )
        found, near = _core.smoothed_within(panel, dependence.needs_scores, self._threads, report)
        self._near = [Near(**rows) for rows in near]
        free, smoothed = ~model.aliased_mask, Smoothed.of_core(found)

        def widened(values: Any) -> Any:
            """Return a row for every coefficient, from one for each that is not aliased."""
            out = np.zeros((len(free), *values.shape[1:]), values.dtype)
            out[free] = values
            return out

        levels = [
            level
            and level._replace(
                axes=widened(level.axes),
                bread_noise=widened(widened(level.bread_noise).T),
                meat_noise=widened(widened(level.meat_noise).T),
            )
            for level in smoothed.levels
        ]
        return smoothed._replace(
            directions=widened(smoothed.directions), levels=levels, lone=widened(smoothed.lone)
        )

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Raise, since the classical formulas need the effects as columns."""
        self._exact.refuse("a classical sandwich")

    def by_cluster(
        self, scoring: Scoring, codes: Integers, level: int, axes: Floats
    ) -> ClusterSums:
        """Return each cluster's share of the information. All of its score is in `near`."""
        rows, count = self._near[-1], int(codes.max()) + 1
        squares = _core.pool_shares(rows.values, codes[rows.ids], count, axes)
        return ClusterSums(np.zeros((count, axes.shape[1])), squares)

    def near(self, level: int, window: bytes) -> Near:
        """Return all the rows of positive weight."""
        return self._near[level]
