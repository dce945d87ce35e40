"""One level's piecewise-linear curve."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from taufit._input.arguments import as_level, as_number
from taufit._saved import fields, listed


class Curve(NamedTuple):
    """The fit at one level."""

    tau: float
    knots: NDArray[np.float64]
    values: NDArray[np.float64]
    penalty: float
    loss: float

    def at(self, x: NDArray[np.float64], extend: bool) -> NDArray[np.float64]:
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

    def saved(self) -> dict[str, Any]:
        """Return the curve in the types of JSON."""
        return self._asdict() | {"knots": self.knots.tolist(), "values": self.values.tolist()}

    @classmethod
    def restored(cls, state: object) -> Self:
        """Return the curve that was `saved`, having checked it."""
        tau, knots, values, penalty, loss = fields(state, cls._fields, "a curve")
        knots = np.array(listed(knots, (float, int), "knots"), np.float64)
        values = np.array(listed(values, (float, int), "values"), np.float64)
        if not 0 < len(knots) == len(values) or not np.isfinite([knots, values]).all():
            raise ValueError("knots and values must be finite, and equal in number")
        if (knots[1:] <= knots[:-1]).any():
            raise ValueError("knots must be strictly increasing")
        penalty, loss = as_number(penalty, "penalty"), as_number(loss, "loss")
        if not (0 <= penalty < math.inf and 0 <= loss < math.inf):
            raise ValueError("penalty and loss must be finite and not negative")
        return cls(as_level(tau, "tau"), knots, values, penalty, loss)
