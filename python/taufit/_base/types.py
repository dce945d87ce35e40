"""Short names for the types of arrays. `records` reads them, to save and check the arrays."""

from typing import Any, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Integers: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
# The distinct values that name groups: numbers, text or dates.
Labels: TypeAlias = np.ndarray[Any, np.dtype[Any]]
