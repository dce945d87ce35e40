"""The rows of an estimator whose errors come from repeating it under random weights."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NoReturn

import numpy as np

from taufit import _core
from taufit._base.arguments import as_choice
from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._training.base import Failures, Scheme
from taufit._training.memory import InMemory

if TYPE_CHECKING:
    from taufit._formula.design import Source

# The kinds of bootstrap that change nothing but the weights.
REWEIGHTING = ("exponential", "pairs", "block")

# From a weight for each row to levels x coefficients, which are NaN where there is no estimate.
Refit = Callable[[Floats], Floats]


class Refitted(InMemory):
    """All that an estimator needs for the bootstrap, and so for summaries, clusters and plots.

    It supplies ``refit``. One that makes all its draws in the core overrides `fill_draws` instead.
    """

    methods: ClassVar[tuple[str, ...]] = ("boot",)

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        refit: Refit | None = None,
    ) -> None:
        super().__init__(model, data, source, threads)
        self._refit = refit
        self._checksum = self._checksum_now()

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        refuse(what, "for an estimator that is not one linear program; its errors are se='boot'")

    def require_unchanged(self) -> None:
        """Raise if the arrays have changed."""
        if self._checksum_now() != self._checksum:
            raise ValueError("X, y or the weights have changed since they were first read")

    def draw(
        self, scheme: Scheme, out: Floats, threads: int | None, report: "_core.Progress"
    ) -> Failures:
        """Fill in the draws; see `Training`."""
        if scheme.factors is None:
            as_choice(scheme.kind, "kind", REWEIGHTING)
        self.require_unchanged()
        self.fill_draws(scheme, out, threads, report)
        failed = np.isnan(out[:, self.model.identified, 0]).any(axis=1)
        return Failures(lost_rank=int(failed.sum()), unbounded=0)

    def fill_draws(
        self, scheme: Scheme, out: Floats, threads: int | None, report: "_core.Progress"
    ) -> None:
        """Refit for each draw, with the weights times the draw's multipliers."""
        assert self._refit is not None
        weights = 1.0 if self.data.weights is None else self.data.weights
        for number, coef in enumerate(out):
            coef[:] = self._refit(weights * scheme.by_row(len(self.data.y), number))
            if report:
                report((number + 1) * len(coef))

    def _checksum_now(self) -> int:
        data = self.data
        try:
            arrays: _core.SparseModel = data.x.values, [], data.y, data.weights, np.empty(0)
            return _core.sparse_checksum(arrays, self.threads)
        except _core.BadValue as error:
            raise data.explain(error) from None
