"""Training rows on Dask. Only sums of them, and lazy collections, come back to the client."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from taufit import _core
from taufit._base.extras import import_extra
from taufit._base.options import Options
from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._dask.pieces import Pieces
from taufit._input.arrays import is_dask
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._sample.loss import mean_losses
from taufit._training import memory
from taufit._training.base import Goodness, Training
from taufit._training.dask.formula import FormulaRows
from taufit._training.dask.residuals import Fitted, formula_residuals, lazy_residuals
from taufit._training.dask.rows import DaskRows, Layout
from taufit._training.sums import (
    Dependence,
    Sandwich,
    Scores,
    Scoring,
    Smoothed,
    Sums,
    require_whole,
)


class OnDask(Training):
    """Dask collections, and the proof of their fit. Saving reads no rows."""

    methods = ("nid", "ker")

    def __init__(
        self, model: Model, rows: DaskRows, threads: int | None, proof: _core.Proof
    ) -> None:
        self.model, self.collections, self.threads, self.proof = model, rows, threads, proof

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        hint = "; use the default, 'ker' or 'nid'" * what.startswith("se=")
        hint += "; pass least_squares=False" * ("least_squares" in what)
        refuse(what, f"for a fit on Dask collections, since it needs all the rows in memory{hint}")

    def layout(self, threads: int | None) -> Layout:
        """Return what the workers need to read their partitions."""
        return self.collections.layout(self.model.schema.intercept, threads)

    def residuals(self) -> Any:
        """Return a lazy collection, with the index and the partitions of y."""
        model, arguments = self.model, self.collections.arguments
        fitted = Fitted(
            self.layout(self.threads), self.proof.to_bytes(), model.levels, model.single
        )
        if isinstance(self.collections, FormulaRows):
            return formula_residuals(arguments["data"], self.collections.encoder, fitted)
        return lazy_residuals(arguments["X"], arguments["y"], fitted)

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of the sums; see `Training`."""
        return _RemoteSums(self, frequency, threads)

    def _measure(self, what: str) -> Goodness:
        layout = self.layout(self.threads)
        if self.collections.weights is None:
            rows = weight = layout.starts[-1]
        else:
            rows, weight = self.collections.partitions.reduce(_totals, _added, layout)
        losses = null_losses(self.collections, self.model.levels, self.threads)
        return Goodness(round(rows), float(weight), losses)


class _RemoteSums(Sums):
    def __init__(self, training: OnDask, frequency: bool, threads: int | None) -> None:
        self._training, self._rows, self._proof = training, training.collections, training.proof
        self._layout = training.layout(threads)
        self.weighted = self._rows.weights is not None
        self.frequency = frequency and self.weighted
        if self.frequency:
            require_whole(self._rows.partitions.reduce(_total_count, _added, self._layout))

    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        self._require_clusters_alone(dependence)
        found = self._rows.remote(self._layout).smoothed(self._proof, self.frequency, report)
        return Smoothed.of_core(found)

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        settings = density, bofinger, self.frequency
        found = self._rows.remote(self._layout).sandwich(self._proof, settings, report)
        return Sandwich.of_core(found)

    def scores(self, scoring: Scoring, dependence: Dependence) -> Scores:
        self._require_clusters_alone(dependence)
        # These need pandas, which a fit of Dask arrays does not.
        import_extra("pandas", "dask", "Clustering on Dask")
        from taufit._training.dask.clusters import DaskScores

        ways = dependence.ways
        return DaskScores(self._rows, self._layout, self._proof, scoring, ways, self.frequency)

    def _require_clusters_alone(self, dependence: Dependence) -> None:
        if dependence.serial or dependence.strata is not None:
            self._training.refuse("se='hac'" if dependence.serial else "strata")


def null_losses(rows: DaskRows, levels: list[float], threads: int | None) -> list[float]:
    """Return the loss of an intercept alone at each level."""
    if (y := rows.arguments.get("y")) is not None and not is_dask(y, rows.weights):
        return memory.null_losses(Data(y, y, rows.weights), levels, threads)
    alone = rows.without_x()
    remote = alone.remote(alone.layout(True, threads))
    return [level.loss for level in remote.fit(Options(levels, True)).levels]


def summed_losses(rows: DaskRows, predict: Callable[[Any], Floats], levels: list[float]) -> Any:
    """Return the summed loss of some predictions at each level."""
    return rows.partitions.reduce(
        _losses, _added, rows.layout(True, None), predict, levels
    ).tolist()


def _losses(
    pieces: Pieces,
    place: int,
    layout: Layout,
    predict: Callable[[Any], Floats],
    levels: list[float],
) -> Floats:
    data = layout.data(pieces, place)
    if data is None or (data.weights is not None and not data.weights.any()):
        return np.zeros(len(levels))
    predicted = Data(predict(pieces["X"]), data.y, data.weights, weights_name=data.weights_name)
    return np.asarray(np.multiply(mean_losses(predicted, levels, 1), memory.totals(data).weight))


def _totals(pieces: Pieces, place: int, layout: Layout) -> Floats:
    data = layout.data(pieces, place)
    return np.zeros(2) if data is None else np.array(memory.totals(data))


def _total_count(pieces: Pieces, place: int, layout: Layout) -> Any:
    if (data := layout.data(pieces, place)) is None or data.weights is None:
        return np.zeros(1)
    require_whole(data.weights)
    return np.sum(data.weights, dtype=np.float64, keepdims=True)


def _added(results: list[Floats], *_: object) -> Any:
    return np.sum(results, axis=0)
