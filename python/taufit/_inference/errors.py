"""What a method of inference hands to a summary."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._inference.covariance import Array, Covariance


@dataclass
class Errors:
    """What a method found. Arrays are levels x p."""

    se: str
    title: str
    covariance: Covariance
    # Errors, lower and upper ends and p-values, if they are not those of t statistics.
    own_table: tuple[Array, Array, Array, Array] | None = None
    bandwidth: list[float] | None = None
    clusters: tuple[int, ...] = ()
    weights: str | None = None
    # Each row's cluster, by each variable, for the least-squares interval in plots.
    ways: tuple[NDArray[np.int64], ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "ways": ()}
