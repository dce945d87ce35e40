"""The data as scikit-learn's trees should see it.

They round X to float32, and treat values within 1e-7 and variances below 2e-16 as equal, whatever
the units. A split depends only on the order of a column, so they are given its ranks.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._memory import allocate

# Every rank up to this is a float32. A column with more distinct values shares ranks.
_MAX_RANK = 2**24 - 1
# Responses are whole multiples of this share of their typical size. Their sums are then exact, so
# rounding never chooses between equally good splits.
_RESOLUTION = 2.0**-30
# Beyond this many typical sizes, sums of squares could overflow.
_FARTHEST = 1e100


def ranked(
    columns: list[NDArray[Any]], counted: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], list[NDArray[np.float64]]]:
    """Return the ranks (columns x rows), and each column's cuts between the ``counted`` values.

    A value has a rank of at most r exactly when it is at most ``cuts[r]``.
    """
    ranks = allocate((len(columns), len(counted)), "the ranks of X", np.float32)
    all_cuts = []
    for out, column in zip(ranks, columns, strict=True):
        values, inverse = np.unique(column.astype(np.float64), return_inverse=True)
        kept = values[np.bincount(inverse, counted) > 0]
        middles = kept[:-1] / 2 + kept[1:] / 2
        cuts = np.where(middles < kept[1:], middles, kept[:-1])[:: len(kept) // _MAX_RANK + 1]
        out[:] = np.searchsorted(cuts, values)[inverse]
        all_cuts.append(cuts)
    return ranks, all_cuts


def standardised(y: NDArray[np.float64], counted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return responses with the same best splits as ``y``, free of its origin and units."""
    deviations = y / 2 - np.quantile(y[counted], 0.5, method="lower") / 2
    sizes = np.abs(deviations[counted & (deviations != 0)])
    typical = np.quantile(sizes, 0.5, method="lower") if len(sizes) else 1.0
    with np.errstate(over="ignore"):
        scaled: NDArray[np.float64] = np.clip(deviations / typical, -_FARTHEST, _FARTHEST)
    return np.rint(scaled / _RESOLUTION)
