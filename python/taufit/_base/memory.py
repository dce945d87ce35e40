"""Allocation that refuses what cannot fit.

Linux grants far more memory than it has and kills the process that touches it, so catching
``MemoryError`` is not enough.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._core import available_bytes

# Asking the system takes about 0.1 ms, which is noise only beside filling an array this large.
_CHECKED_BYTES = 1 << 26


def allocate(
    shape: tuple[int, ...], what: str, dtype: type[np.generic] = np.float64
) -> NDArray[Any]:
    """Return an uninitialised array, or raise a MemoryError that gives ``what`` and its size."""
    size = math.prod(shape) * (8 if dtype is np.float64 else np.dtype(dtype).itemsize)
    if size < _CHECKED_BYTES or size <= available_bytes():
        try:
            return np.empty(shape, dtype)
        except MemoryError:
            pass
    raise MemoryError(
        f"{what} would take {size / 1e9:,.1f} GB ({' x '.join(f'{n:,}' for n in shape)} values), "
        "which is more memory than is available"
    )
