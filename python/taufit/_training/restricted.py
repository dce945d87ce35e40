"""The rows of a dense fit with a penalty or limits."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit import _core
from taufit._base.cached import cached_property
from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._input.finite import columns_of
from taufit._model.model import Model
from taufit._training.base import Solved
from taufit._training.exact import Dense, Exact, plain_fit

if TYPE_CHECKING:
    from taufit._formula.design import Source

# A plain fit is the restricted one if their coefficients agree to this share.
_SAME_FIT = 1e-8


class Restricted(Exact):
    """Dense rows with one proof, or with one for each level on the columns that it was solved for.

    Where no limit binds, inference is that of the plain fit.
    """

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        proofs: _core.Proof | list[tuple[list[int], _core.Proof]],
    ) -> None:
        super().__init__(model, data, source, threads)
        self._proofs = proofs

    def require_unchanged(self) -> None:
        """Raise if the arrays have changed."""
        for _, proof, arrays in self._parts():
            proof.require_unchanged(*arrays, self.threads)

    def fill_residuals(self, out: Floats) -> None:
        """Fill in the residuals."""
        for levels, proof, arrays in self._parts():
            proof.residuals(*arrays, out[levels], self.threads)

    def fill_dual(self, out: Floats) -> None:
        """Fill in the duals."""
        for levels, proof, arrays in self._parts():
            proof.dual(*arrays, out[levels], self.threads)

    def solved(self, what: str) -> Solved:
        """Return the rows with the proof of the plain fit, if that is this one."""
        plain, own = self._plain.model, self.model
        if plain.aliased != own.aliased or not np.allclose(plain.coef, own.coef, _SAME_FIT, 0):
            refuse(what, "here: the limits choose among several optima. Refit without them")
        return self._plain.solved(what)

    @cached_property
    def _plain(self) -> Dense:
        return plain_fit(self.model, self.rows("fit.summary"), self.threads)

    def _parts(self) -> Iterator[tuple[slice, _core.Proof, tuple[Any, Any, Any]]]:
        """Yield each proof, after the levels that it covers and before the arrays that it reads."""
        data, first = self.data, int(self.model.schema.intercept)
        if not isinstance(self._proofs, list):
            yield slice(None), self._proofs, data.arrays
            return
        for level, (positions, proof) in enumerate(self._proofs):
            x: Any = data.x.values
            if len(positions) < first + data.x.columns:
                columns = columns_of(data.x)
                x = [columns[position - first] for position in positions[first:]]
            yield slice(level, level + 1), proof, (x, data.y, data.weights)
