"""The points at which a curve is read: one number, or an array of any shape."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import is_real_type
from taufit._input.arrays import as_array, as_numbers, place
from taufit._input.data import bad_value
from taufit._input.frames import read_frame


class Points:
    """An argument as a ``flat`` array that the core reads, and the ``shape`` of its results."""

    __slots__ = ("flat", "name", "shape")

    def __init__(self, data: Any, name: str) -> None:
        self.name = name
        if is_real_type(type(data)) or (isinstance(data, np.ndarray) and data.ndim == 0):
            array = as_numbers(np.asanyarray(data).reshape(1), name).reshape(())
        elif frame := read_frame(data, name):
            if len(frame[0]) != 1:
                raise ValueError(f"{name} must be one column, but has {len(frame[0])}")
            array = frame[0][0]
        else:
            array = as_numbers(as_array(data, name, math.inf), name)
        self.flat: NDArray[Any] = array.reshape(-1)
        self.shape = array.shape

    def shaped(self, values: NDArray[np.float64]) -> Any:
        """Return one result a point in the argument's shape: a float for a number."""
        return values.reshape(self.shape) if self.shape else float(values[0])

    def place(self, position: int) -> str:
        """Describe a position in ``flat``, for an error."""
        return place(tuple(map(int, np.unravel_index(position, self.shape or (1,)))))

    def not_finite(self, position: int) -> ValueError:
        """Return the error for a NaN or an infinity."""
        return bad_value(self.name, self.place(position), float(self.flat[position]))

    def finite(self) -> NDArray[np.float64]:
        """Return the points as contiguous float64, having checked that they are finite."""
        if not (finite := np.isfinite(self.flat)).all():
            raise self.not_finite(int(finite.argmin()))
        return np.ascontiguousarray(self.flat, np.float64)
