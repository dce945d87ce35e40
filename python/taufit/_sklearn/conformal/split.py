"""The rows that split conformal prediction holds out."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_random_state

from taufit._base.arguments import as_count, as_number
from taufit._base.types import Integers, Mask
from taufit._input.keys import members
from taufit._sklearn.folds import Fold


def held_out(size: object, counted: Mask, groups: Integers, random_state: Any) -> Fold:
    """Return a random split of the ``counted`` rows, in which each group gives its share."""
    rows = check_random_state(random_state).permutation(np.flatnonzero(counted))
    progress = np.empty(len(rows))
    for own in members(groups[rows], int(groups.max()) + 1):
        progress[own] = np.arange(len(own)) / max(len(own), 1)
    rows = rows[np.argsort(progress, kind="stable")]
    held, kept = np.split(rows, [_count(size, len(rows))])
    return Fold(np.sort(kept), np.sort(held))


def _count(size: object, rows: int) -> int:
    if isinstance(size, Integral):
        count = as_count(size, "calibration_size", 0)
        if count >= rows:
            raise ValueError(f"calibration_size={count} leaves none of {rows} row(s) to fit")
        return count
    share = as_number(size, "calibration_size")
    if not 0.0 <= share < 1.0:
        raise ValueError(f"calibration_size must be an integer or in [0, 1), not {share}")
    return min(math.ceil(round(share * rows, 6)), rows - 1)
