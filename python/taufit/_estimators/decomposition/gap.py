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
# A batch refits one group, refits the other, and finds the quantiles.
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
        with reporting(progress, draws, "draw") as report:
            for first in range(0, draws, size):
                batch = out[first : first + size]

                def advance(stages: float, first: int = first) -> None:
                    if report:
                        report(first + int(stages / _STAGES))

                factors = np.array([scheme.by_row(rows, first + k) for k in range(len(batch))])
                coef = allocate((2, len(batch), *shape), "the draws")
                for g, group in enumerate(self.groups):
                    before = g * len(batch)
                    group.training.draw(
                        Scheme("given", None, 0, factors=factors.take(group.rows, axis=1)),
                        coef[g],
                        group.training.threads,
                        lambda done, before=before: advance(before + done / len(self.grid)),
                    )
                for k, multipliers in enumerate(factors):
                    shares = [group.shares(multipliers[group.rows]) for group in self.groups]
                    batch[k] = self._quantiles(list(coef[:, k]), shares, estimate)
                    advance(2 * len(batch) + k + 1)
        return out

    def _quantiles(self, coef: list[Floats], shares: list[Floats], near: Floats | None) -> Floats:
        # A level of the grid stands for all those that are nearer to it than to any other.
        widths = np.diff(np.r_[0, (self.grid[:-1] + self.grid[1:]) / 2, 1])
        pairs = (0, 0), (self.reference, 1 - self.reference), (1, 1)
        laws = (Mixture(self.groups[k].cells, shares[k], coef[j], widths) for j, k in pairs)
        # The bins are placed by the estimates, unless they are too few to show a scale.
        near = near if len(self.tau) > 1 else None
        return np.column_stack([law.quantiles(self.tau, near) for law in laws])
