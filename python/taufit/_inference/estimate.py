"""What a method of inference hands to a summary."""

from typing import NamedTuple

import numpy as np

from taufit._base.stepwise import lengths
from taufit._base.types import Floats, Integers
from taufit._inference.doubts import Findings
from taufit._inference.freedom import Noise, shares_of
from taufit._inference.roots import Covariance
from taufit._model.model import Model
from taufit._training.base import Training


class Intervals(NamedTuple):
    """Results that are not those of t statistics, each as levels x p."""

    std_err: Floats
    lower: Floats
    upper: Floats
    p_value: Floats


class Errors(NamedTuple):
    """The uncertainty of a model's coefficients, and how it was found."""

    # The method's name, and its description in tables.
    se: str
    description: str
    covariance: Covariance
    findings: Findings
    confidence: float
    observations: int
    df: int
    intervals: Intervals | None = None
    # The bandwidth at each level, on the scale of tau.
    bandwidth: list[float] | None = None
    # The number of clusters of each clustering variable.
    clusters: tuple[int, ...] = ()
    # "sampling" or "frequency", if there are weights.
    weights: str | None = None
    censored_rows: int | None = None
    # What the degrees of freedom follow from, if they vary by coefficient.
    noise: Noise | None = None
    # Or else those of each spread that the covariance is: of clusters, of draws, or both.
    spreads: tuple[int, ...] = ()

    @property
    def common_df(self) -> int:
        """The degrees of freedom of every t statistic, if there is no `noise`."""
        return min((self.df, *self.spreads))

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Return those of each linear combination, given as combinations x levels x p."""
        if self.noise is None:
            return np.full(len(contrasts), float(self.common_df))
        return self.noise.of_each(shares_of(contrasts, lengths(self.covariance.roots)))

    @property
    def coefficient_df(self) -> Floats:
        """The degrees of freedom of each coefficient, as levels x p."""
        if self.noise is None:
            return np.full(self.findings.missing.shape, float(self.common_df))
        return self.noise.of_coefficients()


def kind_of_weights(weighted: bool, frequency: bool) -> str | None:
    """Return what `Errors.weights` records of a fit's weights."""
    if not weighted:
        return None
    return "frequency" if frequency else "sampling"


class Grouping(NamedTuple):
    """How a summary takes the rows to depend on each other, for the errors of least squares."""

    # Each row's cluster by each variable, and its stratum.
    clusters: tuple[Integers, ...] = ()
    strata: Integers | None = None
    # The lags of Bartlett's weights, if the rows or the clusters are a series in time.
    lags: int | None = None


class Job(NamedTuple):
    """One fit, with what every method needs to know of it."""

    model: Model
    training: Training
    findings: Findings
    confidence: float
    frequency: bool
    threads: int | None
    progress: object
