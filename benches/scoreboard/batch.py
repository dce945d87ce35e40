"""Problems made of many fits: each of several data sets at each of several levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .problem import Array, Problem


@dataclass(frozen=True, eq=False)
class Batch:
    """An answer holds the coefficients of the first ``scored`` problems, or more, level by level.

    Only those are scored, so that a slow peer can be timed on them alone.
    """

    problems: Sequence[Problem]
    levels: Array
    scored: int

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and coefficients of one problem."""
        return self.problems[0].shape

    @property
    def rounding(self) -> float:
        """A difference in loss that rounding alone can explain."""
        return len(self.levels) * sum(one.rounding for one in self.problems[: self.scored])

    def loss(self, answer: Array) -> float:
        """Return the check loss, summed over the scored problems and the levels."""
        coefs = answer.reshape(-1, len(self.levels), self.shape[1])[: self.scored]
        return sum(
            replace(problem, tau=tau).loss(coef)
            for problem, by_level in zip(self.problems[: self.scored], coefs, strict=True)
            for tau, coef in zip(self.levels, by_level, strict=True)
        )

    def responses(self) -> Array:
        """Return y with one column for each problem, when they share X."""
        return np.column_stack([problem.y for problem in self.problems])
