"""One endogenous variable: the roots of g(a), e's coefficient in the fit of y - a d on (x, e).

g is piecewise linear. Brent's method interpolates, so it lands on the root itself once its last
points lie on the root's piece.
"""

from collections.abc import Callable
from importlib import import_module
from itertools import pairwise

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.instruments.problem import FirstStage, Problem, Solution

# g is first found at these distances on each side of the ordinary fit's coefficient, in units that
# move the fit by one deviation of its residuals. Far out, g is almost a straight line.
_DISTANCES = np.array([0.2, 0.8, 3, 20, 1000])
# In those units: the step from a root that shows whether g stays at 0, and what is only rounding.
_PROBE, _ROUNDING = 1e-6, 1e-13
# Residuals count as at least this share of y's spread, so that a perfect fit has a unit too.
_LEAST_SPREAD = 1e-4
# Bisection alone, as at a jump, takes about 60 steps.
_MOST_STEPS = 500


def crossing(function: Callable[[float], float], low: float, high: float, within: float) -> float:
    """Return where a function changes sign between two points."""
    brent = import_module("scipy.optimize").brentq
    return float(brent(function, low, high, xtol=within, maxiter=_MOST_STEPS))


def unit_of(problem: Problem, first: FirstStage, coef: Floats) -> float:
    """Return the change in a that moves a fit by one deviation of its residuals."""
    residuals = problem.y - problem.exogenous @ coef[:-1] - problem.d[:, 0] * coef[-1]
    spread = max(problem.spread(residuals), _LEAST_SPREAD * problem.spread(problem.y))
    return spread / float(problem.deviations(first.d)[0])


class _Profile:
    """The fits at each a that has been tried."""

    def __init__(self, problem: Problem, first: FirstStage, tau: float, plain: Floats) -> None:
        self._problem, self._e, self._tau = problem, first.e, tau
        self.centre, self.unit = float(plain[-1]), unit_of(problem, first, plain)
        self._reach = float(problem.deviations(first.e)[0] / problem.deviations(first.d)[0])
        self.fits: dict[float, Floats] = {}

    def g(self, a: float) -> float:
        """Return the coefficient of e, which is exactly 0 if it is only rounding."""
        if a not in self.fits:
            response = self._problem.y - a * self._problem.d[:, 0]
            self.fits[a] = self._problem.fit(response, self._e, [self._tau]).coef[0]
        value = float(self.fits[a][-1])
        return value if abs(value) * self._reach > _ROUNDING * (self.unit + abs(a)) else 0.0

    def coef_at(self, root: float) -> Floats:
        """Return the coefficients of x and d at a root.

        Where g jumps over 0 the fits on both sides are optimal, and so is their mix with g = 0.
        """
        own = self.fits[root]
        if value := self.g(root):
            across = [a for a in self.fits if np.sign(self.g(a)) == -np.sign(value)]
            beside = min(across, key=lambda a: abs(a - root))
            own = own + (self.fits[beside] - own) * value / (value - self.g(beside))
        return np.append(own[:-1], root)


def solve_exactly(problem: Problem, first: FirstStage, tau: float, plain: Floats) -> Solution:
    """Find a root wherever g changes sign. ``plain`` is the fit that takes d as exogenous."""
    profile = _Profile(problem, first, tau, plain)
    g, centre, unit = profile.g, profile.centre, profile.unit
    offsets = np.append(0.0, np.outer(_DISTANCES, [1, -1]))
    scan = sorted((a, g(a)) for a in (centre + unit * offsets).tolist())
    found = [a for a, value in scan if value == 0]
    falling = []
    for (low, before), (high, after) in pairwise(scan):
        if np.sign(before) * np.sign(after) < 0:
            found.append(crossing(g, low, high, _ROUNDING * unit))
            falling += found[-1:] * (before > 0)
    if not found:
        return Solution(np.full(len(plain), np.nan), np.empty((0, 1)))
    # g falls through the true value, as a larger a leaves less of e's effect in y - a d.
    best = min(falling or found, key=lambda a: abs(a - centre))
    ends = {_end(profile, best, side) for side in (-1, 1)}
    others = {a for a in found if not min(ends) <= a <= max(ends)}
    return Solution(profile.coef_at(best), np.array(sorted(ends | others))[:, None])


def _end(profile: _Profile, root: float, side: int) -> float:
    """Return how far g stays at 0 on one side of a root, as it can when y has ties."""
    g, step = profile.g, _PROBE * profile.unit
    if g(root) or g(root + side * step):
        return root
    beyond = [a for a in profile.fits if side * (a - root) > 0 and g(a)]
    if not beyond:
        return side * np.inf
    outer = min(beyond, key=lambda a: abs(a - root))
    return crossing(lambda a: 1.0 if g(a) else -1.0, root, outer, step * _PROBE)
