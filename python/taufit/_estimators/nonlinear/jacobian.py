"""The derivatives of f by its parameters, as parameters x rows: given, or by differences."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Floats, Mask
from taufit._estimators.linear.terms import Limits
from taufit._estimators.nonlinear.function import Evaluator

_EPSILON = float(np.finfo(np.float64).eps)
# The best step of a second-order difference, as a share of the distance over which f bends.
_FIRST_STEP = _EPSILON ** (1 / 3)
# A difference with this relative error is kept, and one with more rounding than this is noise.
_ACCURATE = 1e-9
_NOISE = 1e-2
# A step changes by at most this factor at a time, this many times: enough for any real units.
_MOST_CHANGE = 1e3
_MOST_TRIES = 12
# A given derivative may differ from a difference by this share, beyond the difference's own error.
_MISMATCH = 1e-3


class Difference(NamedTuple):
    """A derivative, with the relative errors from the curvature of f and from its rounding."""

    slope: Floats
    truncation: float
    rounding: float

    @property
    def error(self) -> float:
        """The whole relative error."""
        return self.truncation + self.rounding


class Jacobian(NamedTuple):
    """The derivatives of a function, which is never called beyond the ``bounds``."""

    evaluator: Evaluator
    bounds: Limits
    given: Callable[..., Any] | None = None

    def at(self, parameters: Floats, values: Floats) -> Floats:
        """Return the derivatives at a point where f has these values."""
        evaluator, count = self.evaluator, len(parameters)
        if self.given is None:
            return np.array([self._best(parameters, values, j).slope for j in range(count)])
        found, shape = evaluator.call(self.given, "jac", parameters), (evaluator.rows, count)
        if found.shape != shape and (count > 1 or found.shape != shape[:1]):
            raise ValueError(
                f"jac must return shape {shape}, with a column for each parameter, but returned "
                f"{found.shape}"
            )
        if not (finite := np.isfinite(found.reshape(shape))).all():
            row, column = np.argwhere(~finite)[0]
            raise ValueError(
                f"jac is not finite at row {row} for {evaluator.names[column]!r}, at "
                f"{evaluator.described(parameters)}"
            )
        return np.ascontiguousarray(found.reshape(shape).T)

    def linear(self, parameters: Floats) -> Mask:
        """Return the mask of the parameters along which f has no curvature at a point."""
        values = self.evaluator.values(parameters)
        found = (self._best(parameters, values, j) for j in range(len(parameters)))
        return np.array([one.truncation < _EPSILON and one.slope.any() for one in found])

    def require_right(self, parameters: Floats, values: Floats) -> None:
        """Raise if the given derivatives are not those of f. The search would stop anywhere."""
        if self.given is None:
            return
        for j, given in enumerate(self.at(parameters, values)):
            own = self._best(parameters, values, j)
            allowed = (_MISMATCH + 2 * np.sqrt(own.error)) * np.abs(own.slope).sum()
            if own.error < _NOISE and np.abs(given - own.slope).sum() > allowed:
                row = np.abs(given - own.slope).argmax()
                raise ValueError(
                    f"jac is not the derivative of f by {self.evaluator.names[j]!r}: at row {row} "
                    f"it is {given[row]:.6g}, and differences give {own.slope[row]:.6g}, at "
                    f"{self.evaluator.described(parameters)}"
                )

    def _best(self, parameters: Floats, values: Floats, j: int) -> Difference:
        """Return the difference whose step balances its two errors; zeros if f does not move.

        A parameter's size is only a first guess at its scale: it may be near 0, or a date.
        """
        best = Difference(np.zeros(len(values)), 0.0, 1.0)
        if self.bounds.lower[j] == self.bounds.upper[j]:
            return best
        step, grown = _FIRST_STEP * (abs(parameters[j]) or 1.0), False
        for _ in range(_MOST_TRIES):
            with np.errstate(all="ignore"):
                found = self._difference(parameters, values, j, step)
            if found is None:
                change = 1 / _MOST_CHANGE
            elif found.rounding > _NOISE:
                change, grown = _MOST_CHANGE, True
            else:
                # A long step that leaves a plateau shows no derivative.
                if (best.slope.any() and found.error >= best.error) or (
                    grown and found.error > _NOISE
                ):
                    break
                best = found
                balanced = np.cbrt(found.rounding / max(found.truncation, _EPSILON**2))
                change = float(np.clip(balanced, 1 / _MOST_CHANGE, _MOST_CHANGE))
                if found.error < _ACCURATE or 0.5 < change < 2:
                    break
            step *= change
        return best

    def _difference(
        self, parameters: Floats, values: Floats, j: int, step: float
    ) -> Difference | None:
        """Return a central difference, or a one-sided one at the edge of the bounds or of f."""
        lower, upper, centre = self.bounds.lower[j], self.bounds.upper[j], parameters[j]
        # The step that the parameter can really take.
        step = max((centre + step) - centre, float(np.spacing(abs(centre))))
        for sides in ((-1, 1), (1, 2), (-1, -2)):
            points = np.tile(parameters, (2, 1))
            points[:, j] += np.multiply(sides, step)
            if points[:, j].min() < lower or points[:, j].max() > upper:
                continue
            first, second = map(self.evaluator.trial, points)
            if first is None or second is None:
                continue
            first, second = first - values, second - values
            if sides == (-1, 1):
                rise, bend = second - first, second + first
            else:
                rise, bend = sides[0] * (4 * first - second), second - 2 * first
            size, noise = np.abs(rise).sum(), _EPSILON * np.abs(values).sum()
            if not size:
                return Difference(rise, 0.0, np.inf)
            truncation = (max(np.abs(bend).sum() - noise, 0.0) / size) ** 2
            if np.isfinite(slope := rise / (2 * step)).all():
                return Difference(slope, truncation, max(noise / size, _EPSILON))
        return None
