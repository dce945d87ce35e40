"""Several endogenous variables: Newton's method on smoothed moments (Kaplan and Sun 2017).

The indicator of a negative residual r becomes the normal distribution function of -r / h. With a
wide h the root is that of two-stage least squares, and it is followed as h shrinks.
"""

from importlib import import_module

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.instruments.problem import FirstStage, Problem, Solution

# h is this times the residuals' deviation times (coefficients / rows)^(1/3). The bias, of order
# h^2, then vanishes faster than the standard error.
_WIDTH = 0.5
# The multiples of h at which the moments are solved in turn.
_PATH = 2.0 ** np.arange(6, -0.1, -0.5)
# In a small sample the root can vanish as h shrinks. One at up to this multiple is kept.
_WIDEST = 4
_MOST_STEPS, _MOST_HALVINGS = 50, 20
# The length of the moments at a root, for orthonormal instruments and weights that sum to 1.
_SOLVED = 1e-11


class _Moments:
    """The equations at one level, in orthonormal coordinates of the regressors."""

    def __init__(self, problem: Problem, first: FirstStage, tau: float, y: Floats) -> None:
        total = np.sqrt(problem.weights.sum())
        self.y, self._tau = y, tau
        self.regressors = np.column_stack([first.x, problem.basis(first.d)]) * total
        self._instruments = np.column_stack([first.x, problem.basis(first.e)]).T
        self._instruments = self._instruments * problem.weights / total
        self._normal = import_module("scipy.special").ndtr

    def root(self, coef: Floats, h: float) -> Floats | None:
        """Return the root that damped Newton steps reach from ``coef``, if they reach one."""
        values = self._at(coef, h)
        for _ in range(_MOST_STEPS):
            if (length := np.linalg.norm(values)) < _SOLVED:
                return coef
            u = (self.y - self.regressors @ coef) / h
            density = np.exp(-u * u / 2) / (h * np.sqrt(2 * np.pi))
            step = np.linalg.lstsq((self._instruments * density) @ self.regressors, values, None)[0]
            for _ in range(_MOST_HALVINGS):
                if np.linalg.norm(values := self._at(coef + step, h)) < length:
                    break
                step = step / 2
            else:
                return None
            coef = coef + step
        return None

    def _at(self, coef: Floats, h: float) -> Floats:
        below = self._normal((self.regressors @ coef - self.y) / h)
        return np.asarray(self._instruments @ (self._tau - below))


def solve_smoothed(problem: Problem, first: FirstStage, tau: float, plain: Floats) -> Solution:
    """Follow the root from a wide h, and look for another beside the ``plain`` fit."""
    columns, count = np.column_stack([problem.exogenous, problem.d]), problem.d.shape[1]
    # The unknown is the change from the plain fit, so a large mean of y costs no digits.
    moments = _Moments(problem, first, tau, problem.y - columns @ plain)
    rows = problem.weights.sum() ** 2 / (problem.weights**2).sum()
    h = _WIDTH * problem.spread(moments.y) * (len(plain) / rows) ** (1 / 3)
    change, reached = np.zeros(len(plain)), np.inf
    for multiple in _PATH:
        if (root := moments.root(change, multiple * h)) is not None:
            change, reached = root, multiple
    found = [change] if reached <= _WIDEST else []
    h *= reached if found else 1
    other = moments.root(np.zeros(len(plain)), h)
    # Fits that are within h of each other are one, at the resolution of the smoothing.
    if other is not None and (not found or np.linalg.norm((other - change) / h) > 1):
        found.append(other)
    if not found:
        return Solution(np.full(len(plain), np.nan), np.empty((0, count)), np.nan)
    to_coordinates = (moments.regressors.T * problem.weights) @ columns / problem.weights.sum()
    coefs = plain + np.linalg.solve(to_coordinates, np.transpose(found)).T
    return Solution(coefs[0], coefs[:, -count:], float(h))
