"""To the log scale and back, without moving the points that were given."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def to_log(values: Floats) -> Floats:
    """Return finite logarithms. A value of 0 or less counts as the least positive number."""
    logs: Floats = np.log(np.maximum(values, np.finfo(np.float64).smallest_subnormal))
    return logs


def from_log(logs: Floats, given: Floats) -> Floats:
    """Return ``exp(logs)``, but exactly one of the sorted points ``given`` at its logarithm."""
    known = to_log(given)
    place = np.searchsorted(known, logs).clip(max=len(given) - 1)
    with np.errstate(over="ignore", under="ignore"):
        return np.where(known[place] == logs, given[place], np.exp(logs))
