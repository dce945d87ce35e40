"""The search for a local minimum of ``sum(w * rho(y - f(x, b)))``, by linear fits in a box.

Each step is the exact quantile regression of the residuals on the Jacobian, within a trust region
(Madsen 1975). A step that the curvature of f spoils is corrected by one more fit (Fletcher 1982).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.options import Options
from taufit._base.types import Floats, Mask
from taufit._estimators.linear.terms import Limits, Terms
from taufit._estimators.nonlinear.jacobian import Jacobian
from taufit._input.data import Data

# The search ends when a step promises less than this share of the loss.
_TOLERANCE = 1e-13
# Two searches whose losses differ by less than this share have found the same minimum.
_SAME_LOSS = 1e-9
# The relative error that rounding leaves in f.
_ROUNDING = float(np.finfo(np.float64).eps)
# A step that gains less than this share of its promise shrinks the region; more, and it grows.
_POOR, _GOOD = 0.25, 0.75
_SHRINK, _GROW = 0.25, 2.5
# The first step may change each parameter by this share of its size, or the fit by this share of
# the mean residual. Longer ones tend to land where f is flat.
_FIRST_RADIUS = 0.5
# A derivative this close to the span of the others is in it, but for the error of differences.
_COLLINEAR = 1e-8
# A search has met the edge of f if its last step changes the fit by less than this share of the
# loss, and f is NaN this many such steps away.
_TINY_STEP = 1e-7
_STEPS_TO_EDGE = 100
# A search from a fair start takes fewer steps than this.
_USUAL_STEPS = 20
# The multiples of its start that are tried for a parameter that has no effect.
_OTHER_SCALES = (1e-2, 1e2, 1e-5, 1e5)
# With fewer rows in the tail than this for each parameter, local minima can lie far apart.
_FEW_ROWS = 10
# The steps at another level that are enough to leave such a minimum.
_STEPS_ASIDE = 2


class Point(NamedTuple):
    """Parameters, with the values of f and the loss there."""

    parameters: Floats
    values: Floats
    loss: float


class Outcome(NamedTuple):
    """Where a search ended."""

    point: Point
    # The parameters that do not move the fit there, or only as the others do.
    held: Mask
    steps: int
    # Why the point is not a minimum, if it is not.
    failure: str | None = None
    # Whether the last region hid nothing, so that one of another shape would find no more.
    certain: bool = False


class Step(NamedTuple):
    """Where a linear fit leads, the loss that it promises, and its share of the region."""

    parameters: Floats
    loss: float
    length: float


@dataclass(frozen=True)
class Search:
    """The problem at one level. The weights are at most 1."""

    jacobian: Jacobian
    y: Floats
    weights: Floats
    tau: float
    most_steps: int
    threads: int | None

    def run(self, start: Floats) -> Outcome:
        """Search from a point where f is finite, and look further where a better fit is likely.

        The region is first measured by each parameter's effect on the fit. From a poor start, a
        parameter with little effect may then leap to a plateau or across a pole. So a search that
        goes badly is repeated from a start of the right scale, with regions that are measured by
        the parameters' sizes.
        """
        best = self.nearest(start)
        tail = np.count_nonzero(self.weights) * min(self.tau, 1 - self.tau)
        rough = tail < _FEW_ROWS * len(start)
        if rough or best.steps > _USUAL_STEPS or not self._is_sound(best):
            best = self._better(best, self.nearest(self._scaled(start), by_size=True))
        # On a plateau the derivatives show no way down, so other scales are tried.
        for factor in _OTHER_SCALES:
            moved = np.where(self._lost(best), factor * np.where(start == 0, 1.0, start), start)
            moved = np.clip(moved, *self.jacobian.bounds)
            if (moved != start).any() and self._point(moved):
                again = self.nearest(self._scaled(moved), by_size=True)
                best = self._better(best, again) if self._is_sound(again) else best
        # With few rows the loss has many shallow minima. A few steps at another level leave one.
        for level in (self.tau / 3, (2 + self.tau) / 3) if rough else ():
            aside = replace(self, tau=level, most_steps=_STEPS_ASIDE).nearest(best.point.parameters)
            if self._is_sound(again := self.nearest(aside.point.parameters)):
                best = self._better(best, again)
        return best

    def nearest(self, start: Floats, by_size: bool = False) -> Outcome:
        """Return the minimum to which the steps lead from a point where f is finite."""
        if (point := self._point(start)) is None:
            raise ValueError("the loss overflows float64 at the start: choose another")
        with np.errstate(all="ignore"):
            return self._settle(point, by_size)

    def _scaled(self, start: Floats) -> Floats:
        """Return the start, having fitted only the parameters in which f is linear."""
        bounds, linear = self.jacobian.bounds, self.jacobian.linear(start)
        others_fixed = self.jacobian._replace(bounds=Limits(*np.where(linear, bounds, start)))
        return replace(self, jacobian=others_fixed).nearest(start).point.parameters

    def _is_sound(self, found: Outcome) -> bool:
        return not (found.failure or self._lost(found).any())

    def _lost(self, found: Outcome) -> Mask:
        """Return the parameters that are not determined, though no bounds fix them."""
        lower, upper = self.jacobian.bounds
        return found.held & (lower < upper)

    def _better(self, first: Outcome, second: Outcome) -> Outcome:
        """Return the one with less loss, or the first if they are level, with the steps of both."""
        gain = first.point.loss - second.point.loss
        margin = _SAME_LOSS * first.point.loss + self._negligible(first.point)
        if self._is_sound(second) and not self._is_sound(first):
            margin = -margin
        return (second if gain > margin else first)._replace(steps=first.steps + second.steps)

    def _settle(self, point: Point, by_size: bool) -> Outcome:
        """Descend with each shape of region in turn, since one may shrink for one parameter."""
        found = self._descend(point, by_size, self.most_steps)
        while not found.certain and found.steps < self.most_steps:
            by_size, last = not by_size, found
            found = self._descend(last.point, by_size, self.most_steps - last.steps)
            found = found._replace(steps=last.steps + found.steps)
            if last.point.loss - found.point.loss <= _SAME_LOSS * last.point.loss:
                return found._replace(failure=last.failure and found.failure)
        return found

    def _descend(self, point: Point, by_size: bool, most_steps: int) -> Outcome:
        """Take steps until one promises nothing."""
        count, total = len(point.parameters), self.weights.sum()
        residual = (self.weights * np.abs(self.y - point.values)).sum() / total
        radius, effects, sizes = _FIRST_RADIUS, np.zeros(count), np.zeros(count)
        # The share of the region that each parameter may use without making f NaN.
        shares, moved = np.ones(count), True
        for steps in range(1, most_steps + 1):
            if moved:
                slopes = self.jacobian.at(point.parameters, point.values)
                held = self._held(point, slopes)
                effects = np.maximum(effects, (np.abs(slopes) * self.weights).sum(axis=1) / total)
                sizes = np.maximum(sizes, np.abs(point.parameters))
            units = np.where(by_size & (sizes > 0), sizes, residual / effects)
            reach = np.where(held, 0.0, radius * shares * units)
            step = self._step(point, slopes, self.y - point.values, reach)
            if (promised := point.loss - step.loss) <= self._negligible(point):
                cornered = self._is_cornered(point, slopes, step)
                edge = "f is NaN or infinite just beyond it; give bounds that keep f finite"
                certain = step.length < 1
                last = self._point(step.parameters) or point
                point = last if last.loss < point.loss else point
                return Outcome(point, held, steps, edge if cornered else None, certain)

            trial, moved = self._point(step.parameters), False
            if trial is None:
                shares[self._to_blame(point, step)] *= _SHRINK * step.length
                continue
            if point.loss - trial.loss < _GOOD * promised:
                trial = self._corrected(point, slopes, trial, reach)
            if (gain := point.loss - trial.loss) < _POOR * promised:
                radius *= _SHRINK * step.length
            elif gain > _GOOD * promised:
                radius *= max(_GROW * step.length, 1.0)
            if gain > 0:
                point, moved, shares = trial, True, np.minimum(shares * _GROW, 1.0)
        failure = (
            f"the loss was still falling after {self.most_steps:,} steps. Try another start, "
            "bounds, or a larger max_steps"
        )
        return Outcome(point, held, most_steps, failure)

    def _step(self, point: Point, slopes: Floats, response: Floats, reach: Floats) -> Step:
        """Fit the response to the derivatives, moving no parameter beyond its reach or bounds."""
        bounds, at, free = self.jacobian.bounds, point.parameters, reach > 0
        if not free.any():
            return Step(at, point.loss, 0.0)
        lower, upper = np.maximum(bounds.lower - at, -reach), np.minimum(bounds.upper - at, reach)
        rows = Data((slopes if free.all() else slopes[free]).T, response, self.weights)
        terms = Terms(None, Limits(lower[free], upper[free]), None)
        found = _core.fit_restricted(rows, Options([self.tau], False, self.threads), terms)[0]
        change = np.zeros(len(at))
        change[free] = found.coef[0]
        # A sum could miss a bound by rounding.
        ends = [change <= bounds.lower - at, change >= bounds.upper - at]
        parameters = np.clip(np.select(ends, list(bounds), at + change), *bounds)
        length = float(np.max(np.abs(change[free]) / reach[free]))
        # The solver may stop short of the region's side by rounding.
        return Step(parameters, found.levels[0].loss, round(length, 6) or length)

    def _corrected(self, point: Point, slopes: Floats, trial: Point, reach: Floats) -> Point:
        """Return the better of a trial and the step that allows for how f bent on the way to it."""
        # Where f has exploded, the residuals would be lost in rounding.
        if trial.loss * _ROUNDING > point.loss:
            return trial
        linear = np.einsum("j,ji->i", trial.parameters - point.parameters, slopes)
        step = self._step(point, slopes, self.y - trial.values + linear, reach)
        other = self._point(step.parameters) or trial
        return other if other.loss < trial.loss else trial

    def _is_cornered(self, point: Point, slopes: Floats, step: Step) -> bool:
        """Say whether the last step is short only because a longer one makes f NaN."""
        change = step.parameters - point.parameters
        effect = (self.weights * np.abs(np.einsum("j,ji->i", change, slopes))).sum()
        if step.length < 1 or effect > _TINY_STEP * point.loss:
            return False
        beyond = np.clip(point.parameters + _STEPS_TO_EDGE * change, *self.jacobian.bounds)
        return self._point(beyond) is None

    def _to_blame(self, point: Point, step: Step) -> Mask:
        """Return the parameters whose moves alone make f NaN; all of them if none does."""
        alone = np.where(np.eye(len(step.parameters)), step.parameters, point.parameters)
        blamed = np.array([self._point(one) is None for one in alone])
        return blamed if blamed.any() else ~blamed

    def _held(self, point: Point, slopes: Floats) -> Mask:
        """Return the fixed parameters, and those whose derivatives depend on earlier ones."""
        lower, upper = self.jacobian.bounds
        weighted = slopes * np.sqrt(self.weights)
        weighted /= np.abs(weighted).max(axis=1, keepdims=True).clip(np.finfo(np.float64).tiny)
        triangle = np.asarray(np.linalg.qr(weighted.T, mode="r"))
        kept: list[int] = []
        # A parameter at a bound comes last, since it cannot stand in for another.
        at_bound = (point.parameters == lower) | (point.parameters == upper)
        for j in np.argsort(at_bound, kind="stable").tolist():
            if lower[j] < upper[j] and len(kept) < len(triangle):
                distance = np.linalg.qr(triangle[:, [*kept, j]], mode="r")[-1][-1]
                if abs(distance) > _COLLINEAR * np.linalg.norm(triangle[:, j]):
                    kept.append(j)
        return np.isin(np.arange(len(slopes)), kept, invert=True)

    def _point(self, parameters: Floats) -> Point | None:
        """Return the loss at some parameters, or None if it is not finite."""
        if (values := self.jacobian.evaluator.trial(parameters)) is None:
            return None
        with np.errstate(all="ignore"):
            residuals = self.y - values
            loss = float((self.weights * residuals * (self.tau - (residuals < 0))).sum())
        return Point(parameters, values, loss) if np.isfinite(loss) else None

    def _negligible(self, point: Point) -> float:
        """Return a gain that is within the tolerance, or that rounding could explain."""
        rounding = _ROUNDING * np.linalg.norm(self.weights * point.values, 1)
        return float(_TOLERANCE * point.loss + rounding * min(self.tau, 1 - self.tau))
