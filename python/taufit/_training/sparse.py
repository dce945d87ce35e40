"""The rows of a fit by the sparse solver: a sparse X, fixed effects, or both."""

from functools import partial
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from taufit import _core
from taufit._base.cached import cached_property
from taufit._base.memory import allocate
from taufit._base.refusal import NotOfferedError, refuse
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._training.base import Failures, Scheme, Solved
from taufit._training.exact import Exact, plain_fit
from taufit._training.gradient import tilts
from taufit._training.refitted import REWEIGHTING
from taufit._training.sparse_proof import SparseProof
from taufit._training.sums import Sums
from taufit._training.within import WithinSums, less_effects

if TYPE_CHECKING:
    from taufit._formula.design import Source

# The classical errors of a sparse X work on a dense copy, of at most this many entries (1 GiB).
_DENSE_ENTRIES = 2**27
# Up to this many columns, the dense bootstrap of such a copy is the faster.
_DENSE_BOOTSTRAP = 100


class Sparse(Exact):
    """A sparse X. What the sparse solver cannot do is done on a dense copy."""

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        proof: SparseProof,
    ) -> None:
        super().__init__(model, data, source, threads)
        self.proof = proof

    def require_unchanged(self) -> None:
        """Raise if the arrays have changed."""
        self.proof.require_same(self.data, self.threads)

    def fill_residuals(self, out: Floats) -> None:
        """Fill in the residuals."""
        self.proof.residuals(self.data, out, self.threads)

    def fill_dual(self, out: Floats) -> None:
        """Fill in the duals."""
        self.proof.dual(self.data, out, self.threads)

    def solved(self, what: str) -> Solved:
        """Return a dense copy of the rows, with the proof of its fit."""
        self.require_unchanged()
        if not self._can_be_dense:
            raise NotOfferedError(
                f"{what} works on a dense copy of a sparse X, of at most {_DENSE_ENTRIES:,} "
                f"entries and {_core.MAX_COLUMNS:,} coefficients. The default errors and "
                "fit.bootstrap() keep X sparse"
            )
        if self._dense_copy.model.aliased != self.model.aliased:
            refuse(what, "here: X has nearly collinear columns")
        return self._dense_copy.solved(what)

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of the sums; see `Training`."""
        from taufit._training.sparse_sums import SparseSums

        self.require_unchanged()
        return SparseSums(self, frequency, threads, partial(super().sums, frequency, threads))

    def draw(
        self, scheme: Scheme, out: Floats, threads: int | None, report: "_core.Progress"
    ) -> Failures:
        """Fill in the draws; see `Training`."""
        narrow = self.data.x.columns <= _DENSE_BOOTSTRAP
        reweights = scheme.kind in REWEIGHTING or scheme.factors is not None
        if self._can_be_dense and (narrow or not reweights):
            return super().draw(scheme, out, threads, report)
        if not out.size:
            raise ValueError("the model has only fixed effects, so there is no coefficient to draw")
        model, arrays = self.model, self.proof.arrays(self.rows("fit.bootstrap"))
        if model.effects and scheme.kind == "gradient":
            _core.gradient_draws(arrays, tilts(self, scheme, len(out)), out, threads, report)
            return Failures(lost_rank=0, unbounded=int(np.isnan(out).any(axis=(1, 2)).sum()))
        if not reweights:
            storage = "fixed effects" if model.effects else "a sparse X of this size"
            offered = (*REWEIGHTING, "gradient") if model.effects else REWEIGHTING
            refuse(f"kind={scheme.kind!r}", f"with {storage}; use one of {offered}")
        draws = allocate((*out.shape[:2], 1 + model.schema.width), "the draws")
        aliased = len(model.aliased)
        _core.sparse_bootstrap(arrays, model.levels, aliased, scheme, draws, threads, report)
        out[:] = draws[..., 1 - model.schema.intercept :]
        return Failures(lost_rank=int(np.isnan(draws[:, 0, 0]).sum()), unbounded=0)

    @property
    def _can_be_dense(self) -> bool:
        x, width = self.data.x, self.model.coef.shape[1]
        # The copy of a formula's dummies takes a byte an entry, so only memory limits it.
        small = self.source is not None or x.rows * x.columns <= _DENSE_ENTRIES
        return bool(small and width <= _core.MAX_COLUMNS and not self.model.effects)

    @cached_property
    def _dense_copy(self) -> Exact:
        return plain_fit(self.model, self.data.made_dense(), self.threads, self.model.coef)


class WithEffects(Sparse):
    """Rows with fixed effects, which inference partials out."""

    methods = ("nid", "iid", "ker", "boot")

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        refuse(what, "for a fit with fixed effects")

    def solved(self, what: str) -> Solved:
        """Raise, since the effects are not columns."""
        self.refuse(what)

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of the sums; see `Training`."""
        self.require_unchanged()
        return WithinSums(self, self.proof.codes, frequency, threads)

    def for_least_squares(self, clusters: tuple[Integers, ...]) -> tuple[Data, float]:
        """Return the rows less their effects; see `Training`."""
        self.require_unchanged()
        return less_effects(self, self.proof.codes, clusters)
