"""Which sums of fixed effects a fit determines.

Each label has a key, and a row's sum of effects is estimable exactly when the keys of its labels
sum to a multiple of a prime. ``src/quantile/sparse/estimable.rs`` gives the reason.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._saved import listed

Integers = NDArray[np.int64]


def null_keys(codes: list[Integers], counts: list[int]) -> list[Integers]:
    """Return the keys of each set's labels, or no sets if every combination is estimable.

    ``codes`` holds each set's labels at the rows of positive weight, or at rows that span those.
    ``counts`` is the number of labels in each set.
    """
    if len(codes) == 1 and np.bincount(codes[0], minlength=counts[0]).all():
        return []
    starts = np.cumsum([0, *counts])
    rows = np.column_stack(codes) + starts[:-1]
    keys = np.split(_core.null_keys(rows, sum(counts)), starts[1:-1])
    return keys if any((own != own[0]).any() for own in keys) else []


def undetermined(keys: Sequence[Integers], codes: list[Integers]) -> NDArray[np.bool_]:
    """Return the mask of the rows, with these labels, whose sum of effects is not estimable."""
    total = np.zeros(len(codes[0]), np.int64)
    for own, labels in zip(keys, codes, strict=True):
        total += own[labels]
        total %= _core.KEY_PRIME
    return total.astype(np.bool_)


def restored_keys(state: object, counts: list[int]) -> list[Integers]:
    """Return the keys that were saved as JSON, for sets with ``counts`` labels."""
    keys = [np.array(listed(own, int, "keys"), np.int64) for own in listed(state, list, "keys")]
    if keys and list(map(len, keys)) != counts:
        raise ValueError("keys must have a number for each label of the effects")
    if any(own.min() < 0 or own.max() >= _core.KEY_PRIME for own in keys):
        raise ValueError(f"keys must be from 0 to {_core.KEY_PRIME - 1}")
    return keys
