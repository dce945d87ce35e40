"""The rows of a dense fit with a penalty or limits."""

from typing import TYPE_CHECKING

import numpy as np

from taufit import _core
from taufit._base.cached import cached_property
from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._training.base import Solved
from taufit._training.exact import Dense, Exact, plain_fit

if TYPE_CHECKING:
    from taufit._formula.design import Source

# A plain fit is the restricted one if their coefficients agree to this share.
_SAME_FIT = 1e-8


class Restricted(Exact):
    """Dense rows with one proof of all the levels, or with one for each.

    Where no limit binds, inference is that of the plain fit.
    """

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        proofs: list[_core.Proof],
    ) -> None:
        super().__init__(model, data, source, threads)
        self._proofs = proofs

    def require_unchanged(self) -> None:
        """Raise if the arrays have changed."""
        for proof in self._proofs:
            proof.require_unchanged(*self.data.arrays, self.threads)

    def fill_residuals(self, out: Floats) -> None:
        """Fill in the residuals."""
        for proof, own in zip(self._proofs, np.split(out, len(self._proofs)), strict=True):
            proof.residuals(*self.data.arrays, own, self.threads)

    def fill_dual(self, out: Floats) -> None:
        """Fill in the duals."""
        for proof, own in zip(self._proofs, np.split(out, len(self._proofs)), strict=True):
            proof.dual(*self.data.arrays, own, self.threads)

    def solved(self, what: str) -> Solved:
        """Return the rows with the proof of the plain fit, if that is this one."""
        plain, own = self._plain.model, self.model
        if plain.aliased != own.aliased or not np.allclose(plain.coef, own.coef, _SAME_FIT, 0):
            refuse(what, "here: the limits choose among several optima. Refit without them")
        return self._plain.solved(what)

    @cached_property
    def _plain(self) -> Dense:
        return plain_fit(self.model, self.rows("fit.summary"), self.threads)
