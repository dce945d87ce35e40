"""The rows of an exact solve, with the proof from which its residuals and dual are rebuilt."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from taufit import _core
from taufit._base.cached import cached_property
from taufit._base.memory import allocate
from taufit._base.options import Options
from taufit._base.refusal import refuse
from taufit._base.stepwise import product
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._input.finite import columns_of
from taufit._model.model import Model
from taufit._training.base import Failures, Scheme, Solved, Training
from taufit._training.memory import InMemory
from taufit._training.scores import ClusterSums, Near, SumsInMemory, sum_by_cluster
from taufit._training.sums import Dependence, Sandwich, Scoring, Smoothed, Sums

if TYPE_CHECKING:
    from taufit._formula.design import Source


class Exact(InMemory):
    """Rows that a linear program was solved for. Inference works on what `solved` returns."""

    @abstractmethod
    def fill_residuals(self, out: Floats) -> None:
        """Fill in levels x rows residuals."""

    @abstractmethod
    def fill_dual(self, out: Floats) -> None:
        """Fill in levels x rows duals."""

    @cached_property
    def all_residuals(self) -> Floats:
        """The residuals, as levels x rows."""
        out = allocate((len(self.model.coef), len(self.data.y)), "fit.residuals")
        self.fill_residuals(out)
        return out

    @cached_property
    def all_duals(self) -> Floats:
        """The duals, as levels x rows."""
        out = allocate((len(self.model.coef), len(self.data.y)), "fit.dual")
        self.fill_dual(out)
        return out

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        refuse(what, "for this fit")

    def residuals(self) -> Floats:
        """Return the residuals; see `Training`."""
        return self.model.by_level(self.all_residuals)

    def dual(self) -> Floats:
        """Return the dual; see `Training`."""
        return self.model.by_level(self.all_duals)

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of the sums; see `Training`."""
        return DenseSums(self, frequency, threads)

    def draw(
        self, scheme: Scheme, out: Floats, threads: int | None, report: "_core.Progress"
    ) -> Failures:
        """Fill in the draws; see `Training`."""
        data, proof = self.solved("fit.bootstrap")
        return Failures(*_core.bootstrap(proof, *data.arrays, scheme, out, threads, report))


class Dense(Exact):
    """Dense rows with the core's proof of their plain fit."""

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        proof: _core.Proof,
    ) -> None:
        # This runs in every fit, however small, so it spares the call of `InMemory.__init__`.
        self.model, self.data, self.source, self.threads = model, data, source, threads
        self.proof = proof

    def require_unchanged(self) -> None:
        """Raise if the arrays have changed."""
        self.proof.require_unchanged(*self.data.arrays, self.threads)

    def solved(self, what: str) -> Solved:
        """Return the rows and their proof. The core checks them as it reads them."""
        return Solved(self.data, self.proof)

    def fill_residuals(self, out: Floats) -> None:
        """Fill in the residuals."""
        self.proof.residuals(*self.data.arrays, out, self.threads)

    def fill_dual(self, out: Floats) -> None:
        """Fill in the duals."""
        self.proof.dual(*self.data.arrays, out, self.threads)


def plain_fit(model: Model, data: Data, threads: int | None, start: Floats | None = None) -> Dense:
    """Return the training of a plain fit to dense rows, at the levels of ``model``."""
    found = _core.fit(data, Options(model.levels, model.schema.intercept, threads, start=start))
    schema = model.schema._replace(rows=len(data.y))
    return Dense(
        Model(schema, model.tau, found.coef, found.aliased), data, None, threads, found.proof
    )


def with_rows_repeated(model: Model, training: Training, se: str) -> Dense:
    """Return the same fit, of each row repeated by its frequency weight."""
    data = training.solved("fit.summary").data
    counts: Integers = np.asarray(data.weights, np.int64)
    columns = columns_of(data.x)
    what = f"repeating the rows by their frequency weights, as se={se!r} needs,"
    copy = allocate((len(columns) + 1, int(counts.sum())), what)
    for out, column in zip(copy, [data.y, *columns], strict=True):
        out[:] = np.repeat(column, counts)
    return plain_fit(model, Data(copy[1:].T, copy[0], None), training.threads)


class DenseSums(SumsInMemory):
    """The `Sums` of dense rows with the proof of their plain fit."""

    def __init__(self, training: Training, frequency: bool, threads: int | None) -> None:
        data, self._proof = training.solved("fit.summary")
        super().__init__(training, data, frequency)
        self._threads = threads

    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        """Return the sums of the default errors; see `Sums`."""
        found = _core.smoothed(self._proof, self.data.arrays, self.frequency, self._threads, report)
        return Smoothed.of_core(found)

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Return the sums of a classical method; see `Sums`."""
        settings = density, bofinger, self.frequency
        found = _core.sandwich(self._proof, self.data.arrays, settings, self._threads, report)
        return Sandwich.of_core(found)

    def by_cluster(
        self, scoring: Scoring, codes: Integers, level: int, axes: Floats
    ) -> ClusterSums:
        """Return one level's sums; see `SumsInMemory`."""
        directions = axes @ scoring.transform.T
        found = sum_by_cluster(
            self.data, self._proof, level, codes, directions, self.frequency, self._threads
        )
        return found._replace(scores=product(found.scores, scoring.transform))

    def near(self, level: int, window: bytes) -> Near:
        """Return the rows near the fit; see `SumsInMemory`."""
        return Near(**_core.near_rows(self._proof, self.data.arrays, window, self._threads))
