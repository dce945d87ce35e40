"""The sums over the training rows from which standard errors are made."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats, Integers, Mask

# Beyond this, doubles no longer count one by one.
_MOST_OBSERVATIONS = 2.0**52


class LevelSums(NamedTuple):
    """What a `Sandwich` has for each level."""

    # H, and its part from the rows on the fit.
    hessian: Floats
    on_fit: Floats
    bandwidth: float
    # The share of the rows that lie on the fit, and the observations at which refits cross.
    tied: float
    crossed: float


class SmoothedLevel(NamedTuple):
    """What `Smoothed` has for each level."""

    # H^-1, and one over the mean density.
    inverse: Floats
    sparsity: float
    # J, and the part of it that smoothing took out of the scores.
    variance: Floats
    smoothing: Floats
    # The smoothed fit less the exact one.
    shift: Floats
    # What a heap on the fit adds to J, and the deviation that a flat rival adds to the fit.
    heap: Floats
    rival: Floats
    # A row for each coefficient c: the multiple a of H^-1 c with a'Ha = 1.
    axes: Floats
    # For two coefficients, the sum over the rows of the product of their shares in H, and in J.
    bread_noise: Floats
    meat_noise: Floats
    # The rule for the kernel's widths, for `_core.near_rows`.
    window: bytes
    # A root of J / (tau (1 - tau)), in coordinates that are not those that `Smoothed` states.
    root: Any = None
    # `Smoothed.directions` for this level, if it has columns and so coordinates of its own.
    directions: Floats | None = None


class Scoring(NamedTuple):
    """What is needed to sum a fit's scores over clusters."""

    # From sums in the proof's coordinates to those of the sandwich.
    transform: Floats
    # The direction of each coefficient in the coordinates of the sandwich, at length 1.
    axes: Floats
    # None for a level whose scores are not smoothed.
    levels: list[SmoothedLevel | None]


class Sandwich(NamedTuple):
    """The parts of a classical ``H^-1 J H^-1``, in coordinates in which ``J`` is the identity."""

    rows: float
    effective_rows: float
    # The change along each coordinate: in the proof's coordinates, and in the coefficients.
    transform: Floats
    directions: Floats
    levels: list[LevelSums]

    @classmethod
    def of_core(cls, found: dict[str, Any]) -> "Sandwich":
        """Return what `_core.sandwich` found."""
        return cls(**found)._replace(levels=[LevelSums(**level) for level in found["levels"]])

    @property
    def scoring(self) -> Scoring:
        """The means to sum the scores."""
        return Scoring(self.transform, unit_rows(self.directions)[0], [None] * len(self.levels))


class Smoothed(NamedTuple):
    """The parts of the default sandwich, in coordinates in which ``X'WX`` is the identity."""

    rows: float
    effective_rows: float
    # As in `Scoring`, and the change in the coefficients along each coordinate.
    transform: Floats
    directions: Floats
    # None where every row near the fit lies on it, or the quantile is beyond the data.
    levels: list[SmoothedLevel | None]
    # The coefficients that depend on a row of leverage 1.
    lone: Mask
    # With fixed effects, the rows for each effect of the largest set.
    group_length: float | None
    # If the levels have their own columns, levels x rank x any number: `links[s] @ links[t].T` is
    # the correlation of the columns of s with those of t.
    links: Floats | None = None

    @classmethod
    def of_core(cls, found: dict[str, Any]) -> "Smoothed":
        """Return what `_core.smoothed` found."""
        levels = [level and SmoothedLevel(**level) for level in found["levels"]]
        return cls(**found)._replace(levels=levels)

    @property
    def scoring(self) -> Scoring:
        """The means to sum the scores."""
        return Scoring(self.transform, unit_rows(self.directions)[0], self.levels)


class Dependence(NamedTuple):
    """Which rows may be dependent. The variables are as the user gave them."""

    # None, one or two clustering variables.
    ways: list[Any]
    strata: Any = None
    # Whether the rows are a series in time, and its lags unless the data are to choose them.
    serial: bool = False
    lags: int | None = None

    @property
    def needs_scores(self) -> bool:
        """Whether the rows are anything but independent draws from one population."""
        return bool(self.ways) or self.strata is not None or self.serial


class Scores(ABC):
    """The sums of a fit's scores over each cluster, in the coordinates of its sandwich."""

    # For each clustering variable: the clusters with any weight, each coefficient's effective
    # number of clusters, and each row's cluster if the rows are in memory.
    counts: list[int]
    effective: list[Floats]
    codes: tuple[Integers, ...] = ()
    strata: int = 0
    lags: int = 0
    # For each smoothed level whose `products` were taken, and each variable: as
    # `SmoothedLevel.bread_noise`, with clusters for rows.
    noise: dict[int, list[Floats]]

    @abstractmethod
    def products(self, levels: list[int]) -> list[Floats]:
        """Return the variance of the scores' sum by each variable, then by their crossings."""


class Sums(ABC):
    """The source of the sums for one summary."""

    weighted: bool
    # Whether there are weights that count observations.
    frequency: bool

    @abstractmethod
    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        """Return the sums of the default errors, ready for any `scores` that are needed."""

    @abstractmethod
    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Return the sums of a classical method; `_core.sandwich` lists the densities."""

    @abstractmethod
    def scores(self, scoring: Scoring, dependence: Dependence) -> Scores:
        """Return the scores."""


def require_whole(weights: Any) -> None:
    """Raise unless the weights are counts."""
    if weights.dtype.kind == "f" and (fractional := weights != np.rint(weights)).any():
        row = np.argmax(fractional)
        raise ValueError(f"frequency weights must be whole, but row {row} has {weights[row]}")
    if weights.sum(dtype=np.float64) > _MOST_OBSERVATIONS:
        raise ValueError(f"frequency weights must add up to at most {_MOST_OBSERVATIONS:.3g}")
