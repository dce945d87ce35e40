"""One level's piecewise-linear curve."""

import math
from typing import NamedTuple, Self

import numpy as np

from taufit._base.arguments import as_level
from taufit._base.records import Reading
from taufit._base.types import Floats


class Curve(NamedTuple):
    """The fit at one level."""

    tau: float
    knots: Floats
    values: Floats
    penalty: float
    loss: float

    def at(self, x: Floats, extend: bool) -> Floats:
        """Return the values at ``x``. Beyond the knots, the curve is level unless ``extend``."""
        knots, values = self.knots, self.values
        out = np.interp(x, knots, values)
        if extend and len(knots) > 1:
            for beyond, end, inner in ((x < knots[0], 0, 1), (x > knots[-1], -1, -2)):
                lengths = (x[beyond] - knots[end]) / (knots[end] - knots[inner])
                out[beyond] += lengths * (values[end] - values[inner])
        return out

    def objective(self) -> float:
        """Return the loss with the penalty term."""
        if len(self.knots) < 3:
            return self.loss
        costs = np.diff(self.values) * (self.penalty / 2 / np.diff(self.knots))
        return self.loss + float(np.abs(np.diff(costs)).sum())

    def unpacked(self, reading: Reading) -> Self:
        """Return the curve that was saved, having checked it."""
        knots, values = self.knots, self.values
        alike = knots.ndim == 1 and knots.shape == values.shape
        if not (alike and len(knots) and np.isfinite([knots, values]).all()):
            raise ValueError("knots and values must be finite, and equal in number")
        if (knots[1:] <= knots[:-1]).any():
            raise ValueError("knots must be strictly increasing")
        if not (0 <= self.penalty < math.inf and 0 <= self.loss < math.inf):
            raise ValueError("penalty and loss must be finite and not negative")
        return self._replace(tau=as_level(self.tau, "tau"))
