"""Isotonic regression problems on partial orders, and the synthetic ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .problem import Array


@dataclass(frozen=True, eq=False)
class PartialOrder:
    """Least squares that rise along ``edges``, or in each column of ``x``, or else on a grid."""

    y: Array
    edges: NDArray[np.int64] | None = None
    x: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Nodes, and one column."""
        return self.y.size, 1

    @property
    def rounding(self) -> float:
        """A difference in loss that rounding alone can explain."""
        return 1e-14 * self.y.size

    def loss(self, answer: Array) -> float:
        """Return the loss; infinite if the fit falls along an edge.

        An iteration may stop outside the constraints, so a grid is first raised to meet them.
        """
        if self.edges is not None and np.any(np.diff(answer[self.edges]) < 0):
            return math.inf
        if self.edges is None and self.x is None:
            for axis in range(answer.ndim):
                answer = np.maximum.accumulate(answer, axis)
        return float(np.sum((self.y - answer) ** 2))


# From a trend and noise that are both standardised.
RESPONSES: dict[str, Callable[[Array, Array], Array]] = {
    "noisy": lambda trend, noise: trend + noise,
    "low noise": lambda trend, noise: trend + noise / 100,
    "binary": lambda trend, noise: (trend + noise > 0).astype(float),
    "no trend": lambda trend, noise: noise,
    "reversed": lambda trend, noise: noise / 10 - trend,
}


def _responses(trend: NDArray[np.number], kind: str) -> Array:
    noise = np.random.default_rng(1).standard_normal(trend.shape)
    return RESPONSES[kind]((trend - trend.mean()) / trend.std(), noise)


def grid(shape: tuple[int, ...], kind: str) -> PartialOrder:
    """Draw responses around the sum of each cell's indices."""
    return PartialOrder(_responses(np.indices(shape).sum(axis=0), kind))


def points(n: int, width: int, kind: str) -> PartialOrder:
    """Draw uniform points, and responses around the sum of their coordinates."""
    x = np.random.default_rng(0).random((n, width))
    return PartialOrder(_responses(x.sum(axis=1), kind), x=x)


def graph(n: int, reach: int, kind: str) -> PartialOrder:
    """Draw 5 n edges that lead up to ``reach`` nodes ahead, and responses with a rising trend."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, reach + 1, 5 * n)
    starts = rng.integers(0, n - lengths)
    return PartialOrder(_responses(np.arange(n), kind), np.column_stack([starts, starts + lengths]))


def chain(n: int, kind: str) -> PartialOrder:
    """Draw responses on a total order that is given as a graph."""
    return PartialOrder(_responses(np.arange(n), kind), np.arange(n - 1)[:, None] + np.arange(2))
