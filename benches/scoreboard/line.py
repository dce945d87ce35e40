"""Isotonic regression problems along a line, and the synthetic ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .problem import Array

# Interpolation may step down by a few ulps, and responses here are of order 1.
_MONOTONE_WITHIN = 1e-12


@dataclass(frozen=True, eq=False)
class Line:
    """Minimise ``sum(weights * abs(y - fitted) ** power)`` over fits that rise with x."""

    y: Array
    x: Array | None = None
    weights: Array | None = None
    power: int = 2

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, and one column."""
        return len(self.y), 1

    @property
    def rounding(self) -> float:
        """A difference in loss that rounding alone can explain."""
        return 1e-14 * len(self.y)

    def loss(self, answer: Array) -> float:
        """Return the loss of fitted values, or of knots as two rows; infinite if they fall."""
        if answer.ndim == 2 and self.x is not None:
            rising, fitted = answer[1], np.interp(self.x, answer[0], answer[1])
        else:
            rising, fitted = answer if self.x is None else answer[self._order], answer
        if np.any(np.diff(rising) < -_MONOTONE_WITHIN):
            return math.inf
        losses = np.abs(self.y - fitted) ** self.power
        return float(np.sum(losses if self.weights is None else self.weights * losses))

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        return np.argsort(np.asarray(self.x))


SHAPES: dict[str, Callable[[Array, np.random.Generator], Line]] = {
    "noisy": lambda t, rng: Line(rng.normal(3 * t)),
    "weighted": lambda t, rng: Line(rng.normal(3 * t), weights=rng.uniform(0.5, 2, len(t))),
    "sorted": lambda t, rng: Line(t),
    "reversed": lambda t, rng: Line(-t),
    "sawtooth": lambda t, rng: Line(t + np.arange(len(t)) % 10 / 10),
    "binary": lambda t, rng: Line((rng.random(len(t)) < t).astype(float)),
    "low noise": lambda t, rng: Line(rng.normal(t, 3 / len(t))),
    "random walk": lambda t, rng: Line(rng.normal(0, len(t) ** -0.5, len(t)).cumsum()),
    "cliff": lambda t, rng: Line(np.append(t[:-1], -0.2 * len(t))),
}


def in_order(n: int, shape: str) -> Line:
    """Draw responses of one of the ``SHAPES``, with no x."""
    return SHAPES[shape](np.linspace(0, 1, n), np.random.default_rng(0))


def scores(n: int, skewed: bool) -> Line:
    """Draw a classifier's scores in no order, and labels that are 1 with those probabilities."""
    rng = np.random.default_rng(0)
    x = 1 / (1 + np.exp(-rng.normal(-4, 2, n))) if skewed else rng.random(n)
    return Line((rng.random(n) < x).astype(float), x)
