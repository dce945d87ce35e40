"""Allocation that refuses what cannot fit.

Linux grants far more memory than it has and kills the process that touches it, so catching
``MemoryError`` is not enough.
"""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Asking the system takes about 0.1 ms, which is noise only beside filling an array this large.
_CHECKED_BYTES = 1 << 26
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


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


def available_bytes() -> float:
    """Return the most that this process could be given now; infinite if the system won't say."""
    return min(_system_bytes(), *map(_container_bytes, _CONTAINER_LIMITS))


def _system_bytes() -> float:
    try:
        fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
        return 1024 * (int(fields["MemAvailable:"]) + int(fields["SwapFree:"]))
    except (OSError, KeyError):
        pass
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError):
        return math.inf


def _container_bytes(path: str) -> float:
    try:
        return int(Path(path).read_text())
    except (OSError, ValueError):  # no such file, or it says "max"
        return math.inf
