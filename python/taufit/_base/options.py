"""The options that the core takes for any fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from taufit._base.types import Floats

if TYPE_CHECKING:
    from taufit._core import Progress


@dataclass(slots=True)
class Options:
    """Options that have been checked. A solver reads those that apply to it."""

    levels: list[float]
    intercept: bool
    threads: int | None = None
    # The name of a method, or a `PreprocessingSolver`.
    method: object = "auto"
    # Finite coefficients to start from, as levels x coefficients.
    start: Floats | None = None
    report: "Progress" = None
