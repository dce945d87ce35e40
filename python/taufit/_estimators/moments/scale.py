"""The moments of the location-scale model, their influences, and their jackknife."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from taufit._base.types import Floats, Integers
from taufit._estimators.moments.design import Design
from taufit._estimators.moments.distribution import Distribution

# Residuals and scales below this share of the mean distance of y from its mean are rounding.
_ROUNDING = 1e-11
# In the influence of the quantile, no scale counts as less than this share of the mean one.
_LEAST_SCALE = 0.25
# The jackknife leaves out each of this many parts of a group in turn. Halves would leave two rows
# of a group of four, whose ratios are always 1 and -1.
_PARTS = 4
# Each refit's weight in the correction `(parts - 1) (estimate - mean of the refits)`.
_STEP = (_PARTS - 1) / _PARTS


class _Estimates(ABC):
    """The slopes ``b + q g``, from the location ``b``, the scale ``g`` and each quantile ``q``."""

    location: Floats
    scale: Floats
    quantiles: Floats
    design: Design
    residuals: Floats

    @property
    def coef(self) -> Floats:
        """The coefficients, as levels x p."""
        return np.asarray(self.location + np.outer(self.quantiles, self.scale))

    @abstractmethod
    def scale_influence(self) -> Floats:
        """Return the influence of each row on ``g``, as p x rows."""

    @abstractmethod
    def quantile_influence(self, k: int) -> Floats:
        """Return the influence of each row on one level's ``q``."""

    def influence(self, k: int) -> Floats:
        """Return the influences on one level's coefficients, as `Influence.at_level` does."""
        of_location, of_scale = self._shared_influences
        values = of_location + self.quantiles[k] * of_scale
        values += np.outer(self.scale, self.quantile_influence(k))
        return np.asarray(values[self.design.free])

    @cached_property
    def _shared_influences(self) -> tuple[Floats, Floats]:
        return self.design.influence(self.residuals), self.scale_influence()


class Moments(_Estimates):
    """Least squares of y and of its absolute residuals, and the quantiles of their ratio."""

    def __init__(self, design: Design, levels: list[float]) -> None:
        self.design, self.levels, y = design, levels, design.rows.data.y.astype(np.float64)
        self.location, self.residuals = design.fit(y)
        rounding = _ROUNDING * (design.shares @ np.abs(y - design.shares @ y))
        self.residuals[np.abs(self.residuals) <= rounding] = 0.0
        self.scale, unexplained = design.fit(np.abs(self.residuals))
        self._scales = np.abs(self.residuals) - unexplained
        # A row alone in its group has no residual and no scale, and says nothing of their ratio.
        self._informative = design.used & (np.abs(self._scales) > rounding)
        impossible = np.where(self._informative, self._scales < 0, self.residuals != 0)
        self.nonpositive_scales = int(np.count_nonzero(impossible))
        ratios = np.zeros(len(y))
        np.divide(self.residuals, self._scales, out=ratios, where=self._informative)
        weights = design.shares * self._informative if self._informative.any() else design.shares
        self._errors = Distribution(ratios, weights / weights.max(), design.rows.threads)
        self.quantiles = self._errors.quantiles(levels)

    def scale_influence(self) -> Floats:
        """Return ``A x (v - s)``; see `_Estimates`."""
        return self.design.influence(self._scale_residuals)

    def quantile_influence(self, k: int) -> Floats:
        """Return that of a sample quantile, less the pulls of ``b`` and ``g`` on the ratios."""
        if not self._informative.any():
            return np.zeros(len(self.residuals))
        quantile, informative = self.quantiles[k], self._informative
        own = self._errors.quantile_influence(self.levels[k], quantile) * informative
        pulls = self._inverse_scales * (self.residuals + quantile * self._scale_residuals)
        return np.asarray((own - pulls) / (self.design.shares @ informative))

    @cached_property
    def _scale_residuals(self) -> Floats:
        """``v - s``, where ``v`` is ``|r|`` with an allowance for the estimated location."""
        positive = self.residuals >= 0
        return np.asarray(
            2 * self.residuals * (positive - self._errors.shares @ positive) - self._scales
        )

    @cached_property
    def _inverse_scales(self) -> Floats:
        """The least squares of ``1 / s``, through which a row moves the mean of all the ratios."""
        least = _LEAST_SCALE * (self._errors.shares @ np.abs(self._scales))
        inverse = self._informative / np.maximum(self._scales, least)
        return np.asarray(inverse - self.design.fit(inverse).residuals)


class Jackknife(_Estimates):
    """``g`` and ``q`` less their bias of order 1 / T, which grows as groups lose rows."""

    def __init__(self, whole: Moments, parts: Integers) -> None:
        self.design, self.location, self.residuals = whole.design, whole.location, whole.residuals
        shares, rows = whole.design.shares, whole.design.rows
        kept = (shares * (parts != part) for part in range(_PARTS))
        self._whole = whole
        self._refits = [Moments(Design(rows, own), whole.levels) for own in kept if own.any()]
        self.scale, self.quantiles = whole.scale.copy(), whole.quantiles.copy()
        for refit in self._refits:
            # A column that does not vary in one refit is corrected by the others alone.
            self.scale += _STEP * refit.design.free * (whole.scale - refit.scale)
            self.quantiles += _STEP * (whole.quantiles - refit.quantiles)

    def scale_influence(self) -> Floats:
        """Return the same combination of the fits' influences; see `_Estimates`."""
        whole = self._whole.scale_influence()
        return whole + _STEP * sum(
            refit.design.free[:, None] * (whole - refit.scale_influence() * self._stretch(refit))
            for refit in self._refits
        )

    def quantile_influence(self, k: int) -> Floats:
        """Return the same combination of the fits' influences; see `_Estimates`."""
        whole = self._whole.quantile_influence(k)
        return whole + _STEP * sum(
            whole - refit.quantile_influence(k) * self._stretch(refit) for refit in self._refits
        )

    def _stretch(self, refit: Moments) -> Floats:
        """Return the factors that turn a mean over a refit's rows into a mean over all."""
        return np.asarray(refit.design.used / (self.design.shares @ refit.design.used))


def split_groups(whole: Moments) -> Integers | None:
    """Deal each group of the largest set of effects into parts, and return each row's part.

    The deal is as good as random, but follows from the values and not from the order of the rows.
    Return None if no group has three rows, since two residuals always have the same size.
    """
    design = whole.design
    groups = max(design.rows.absorbed, key=lambda one: len(one.labels)).codes
    used = np.flatnonzero(design.used)
    if np.bincount(groups[used]).max() < 3:
        return None
    order = used[np.lexsort((whole.residuals[used], design.rows.data.y[used]))]
    order = order[np.random.default_rng(0).permutation(len(order))]
    parts = np.zeros(len(groups), np.int64)
    parts[order[np.argsort(groups[order], kind="stable")]] = np.arange(len(order)) % _PARTS
    return parts
