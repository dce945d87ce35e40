"""The rows of a penalised fit whose levels were solved one by one."""

from collections.abc import Sequence

from taufit._base.types import Floats
from taufit._model.model import Model
from taufit._training.base import Solved
from taufit._training.exact import Exact


class Stacked(Exact):
    """The same rows, with a training and so a proof for each level."""

    def __init__(self, model: Model, levels: Sequence[Exact]) -> None:
        super().__init__(model, levels[0].data, levels[0].source, levels[0].threads)
        self._levels = levels

    def require_unchanged(self) -> None:
        """Raise if the arrays have changed."""
        for level in self._levels:
            level.require_unchanged()

    def fill_residuals(self, out: Floats) -> None:
        """Fill in the residuals."""
        for k, level in enumerate(self._levels):
            level.fill_residuals(out[k : k + 1])

    def fill_dual(self, out: Floats) -> None:
        """Fill in the duals."""
        for k, level in enumerate(self._levels):
            level.fill_dual(out[k : k + 1])

    def solved(self, what: str) -> Solved:
        """Raise, since a penalised fit has no inference."""
        self.refuse(what)
