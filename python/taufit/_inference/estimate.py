"""What a method of inference hands to a summary."""

from typing import NamedTuple

from taufit._base.types import Floats
from taufit._inference.doubts import Findings
from taufit._inference.roots import Covariance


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
