"""The three quantile functions of a decomposition, and their bootstrap."""

from typing import NamedTuple

import numpy as np

from taufit._base.memory import allocate
from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._estimators.decomposition.group import Group
from taufit._estimators.decomposition.mixture import Mixture
from taufit._training.base import Scheme

# A batch of draws holds about this many multipliers, or coefficients (16 MB). It has at least this
# many draws, which share the work of cutting a band at each level.
_BATCH_NUMBERS, _LEAST_BATCH = 1 << 21, 8
# Progress counts three stages of each draw: a refit of each group, and the quantiles.
_STAGES = 3


class Gap(NamedTuple):
    """Two fitted groups, the earlier first, and the levels at which they are compared."""

    groups: list[Group]
    # The position of the group whose coefficients make the counterfactual.
    reference: int
    grid: Floats
    tau: Floats

    def estimate(self) -> Floats:
        """Return levels x 3 quantiles: the earlier group's, the counterfactual, the later's."""
        coef = [group.training.model.coef for group in self.groups]
        return self._quantiles(coef, [group.shares() for group in self.groups], None)

    def parts(self, quantiles: Floats) -> Floats:
        """Return the total, the composition and the structure, along the last axis."""
        earlier, counterfactual, later = np.moveaxis(quantiles, -1, 0)
        steps = counterfactual - earlier, later - counterfactual
        composition, structure = steps[::-1] if self.reference else steps
        return np.stack([later - earlier, composition, structure], axis=-1)

    def bootstrap(
        self, estimate: Floats, scheme: Scheme, rows: int, draws: int, progress: object
    ) -> Floats:
        """Return the quantiles of each draw, whose multipliers reweight both the fits and X.

        They are drawn for all the ``rows`` together, since a cluster may be in both groups.
        """
        out = allocate((draws, *estimate.shape), "the draws")
        shape = self.groups[0].training.model.coef.shape
        size = max(_BATCH_NUMBERS // max(rows, shape[0] * shape[1]), _LEAST_BATCH)
        finished = 0

        def advance(fits: int = 0) -> None:
            if report:
                report((finished + fits // len(self.grid)) // _STAGES)

        with reporting(progress, draws, "draw") as report:
            for first in range(0, draws, size):
                numbers = range(first, min(first + size, draws))
                factors = np.array([scheme.by_row(rows, number) for number in numbers])
                coef = allocate((2, len(numbers), *shape), "the draws")
                for group, refits in zip(self.groups, coef, strict=True):
                    own = Scheme("given", None, 0, factors=factors.take(group.rows, axis=1))
                    group.training.draw(own, refits, group.training.threads, advance)
                    finished += len(numbers)
                for k, number in enumerate(numbers):
                    shares = [group.shares(factors[k, group.rows]) for group in self.groups]
                    out[number] = self._quantiles(list(coef[:, k]), shares, estimate)
                    finished += 1
                    advance()
        return out

    def _quantiles(self, coef: list[Floats], shares: list[Floats], near: Floats | None) -> Floats:
        # A level of the grid stands for all those that are nearer to it than to any other.
        widths = np.diff(np.r_[0, (self.grid[:-1] + self.grid[1:]) / 2, 1])
        pairs = (0, 0), (self.reference, 1 - self.reference), (1, 1)
        laws = (Mixture(self.groups[k].cells, shares[k], coef[j], widths) for j, k in pairs)
        # The bins are placed by the estimates, unless they are too few to show a scale.
        near = near if len(self.tau) > 1 else None
        return np.column_stack([law.quantiles(self.tau, near) for law in laws])
