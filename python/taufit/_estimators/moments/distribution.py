"""The weighted distribution of one variable."""

import numpy as np

from taufit import _core
from taufit._base.types import Floats

# A quantile's sensitivity is measured over this many standard errors of its level, on each side.
_REACH = 2.0


class Distribution:
    """Values with weights, of which some are positive."""

    def __init__(self, values: Floats, weights: Floats, threads: int | None) -> None:
        self.values, self.weights, self._threads = values, weights, threads
        self.shares = weights / weights.sum()

    def quantiles(self, levels: "Floats | list[float]") -> Floats:
        """Return the sample quantiles. Levels beyond 0 and 1 give the extremes."""
        inside = np.clip(levels, np.finfo(np.float64).eps, 1 - np.finfo(np.float64).eps)
        return _core.sample_quantiles(self.values, self.weights, inside, self._threads)

    def quantile_influence(self, tau: float, quantile: float) -> Floats:
        """Return ``(tau - [y <= q]) / f(q)``, with ``1 / f`` from the quantiles on each side.

        So a quantile deep within a heap does not move, and one at the edge of a heap moves much.
        """
        reach = _REACH * np.sqrt(tau * (1 - tau) * (self.shares @ self.shares))
        ends = np.clip([tau - reach, tau + reach], 0, 1)
        low, high = self.quantiles(ends)
        below = self.values <= quantile
        return np.asarray((self.shares @ below - below) * ((high - low) / (ends[1] - ends[0])))
