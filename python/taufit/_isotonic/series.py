"""The data of a fit along a line: one series, or a batch of them along an axis or by group."""

import math
import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.memory import allocate
from taufit._input.alignment import require_same_columns
from taufit._input.arrays import as_array, as_numbers, is_instance, place
from taufit._input.data import bad_value, require_same_index
from taufit._input.frames import read_frame
from taufit._input.labels import as_labels
from taufit._isotonic.model import Model

# On longer arrays, the few microseconds that the general checks take no longer show.
_SHORT_ROWS = 100_000


class Series:
    """``y`` of any dimension, and the arguments that go with it.

    Attributes
    ----------
    y : ndarray
    axis : int
        The axis of ``y`` that each series runs along, counted from 0.
    x, weights : ndarray or None
        Shaped as they were given. `fit` checks the shapes.
    codes, labels : ndarray or None
        The group of each position along the axis, and the groups' labels.
    """

    __slots__ = ("axis", "codes", "labels", "weights", "x", "y")

    codes: NDArray[np.int64] | None
    labels: NDArray[Any] | None

    def __init__(self, y: Any, x: Any, weights: Any, groups: Any, axis: object) -> None:
        self.y = _read(y, "y")
        self.x = None if x is None else _read(x, "x")
        self.weights = None if weights is None else _read(weights, "weights")
        self.codes, self.labels = (None, None) if groups is None else as_labels(groups, "groups")
        self.axis = _as_axis(axis, self.y.ndim)
        if self.y.shape[1:] == (1,) and axis == -1 and len(self.y) > 1:
            self._settle_single_column(is_frame=hasattr(y, "columns"))
        self._require_same_index(y, {"x": x, "weights": weights, "groups": groups})

    @property
    def is_column(self) -> bool:
        """Whether ``y`` is one series, of shape (n,) or (n, 1)."""
        return self.axis == 0 and self.y.shape[1:] in ((), (1,))

    def fit(self, model: Model, threads: int | None) -> NDArray[np.float64]:
        """Return the fitted values, in the shape of ``y``."""
        y = self._axis_last(self.y)
        out = allocate(y.shape, "the fitted values")
        x, weights = self._aligned(self.x, "x"), self._aligned(self.weights, "weights")
        codes = self._all_codes()
        rows = y.reshape((-1, y.shape[-1]) if codes is None and y.ndim > 1 else -1)

        def spread(array: NDArray[Any] | None) -> NDArray[Any] | None:
            if array is None or y.ndim == 1:
                return array
            return np.broadcast_to(array, y.shape).reshape(rows.shape)

        try:
            _core.isotonic(rows, spread(x), spread(weights), codes, model, out.ravel(), threads)
        except _core.BadValue as error:
            raise self._explain(error) from None
        except ValueError:
            if weights is not None:
                self._require_weight(weights)
            raise
        return out if self.axis == y.ndim - 1 else np.moveaxis(out, -1, self.axis)

    def _settle_single_column(self, is_frame: bool) -> None:
        """Take a ``y`` of shape (n, 1) as one series, if anything says that it is one."""
        rows = len(self.y)
        if (
            is_frame
            or any(along is not None and len(along) == rows for along in (self.x, self.codes))
            or (self.weights is not None and self.weights.shape == (rows,))
        ):
            self.axis = 0
        else:
            warnings.warn(
                f"y has shape {self.y.shape}, so along axis -1 each series has one value and "
                "nothing is pooled. Pass axis=0 to fit the column, or axis=1 if this is meant",
                stacklevel=4,
            )

    def _require_same_index(self, y: Any, others: dict[str, Any]) -> None:
        for name, data in others.items():
            if data is not None and type(data) is not np.ndarray:
                require_same_columns(data, name, y, "y")
                require_same_columns(data, name, others["x"], "x")
        # Lengths that differ get their own error, from `fit`.
        indexed = {
            name: data
            for name, data in others.items()
            if data is not None and is_instance(data, "pandas", "Series", "DataFrame")
        }
        if not indexed:
            return
        is_frame = is_instance(y, "pandas", "DataFrame")
        whole = {name: data for name, data in indexed.items() if data.shape == self.y.shape}
        require_same_index({"y": y, **whole})
        length = self.y.shape[self.axis]
        along = {name: data for name, data in indexed.items() if len(data) == length}
        if self.axis == 0:
            require_same_index({"y": y, **along})
        else:
            along = {name: data for name, data in along.items() if name not in whole}
            require_same_index({"a row of y": y.iloc[0] if is_frame else None, **along})

    def _axis_last(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self.axis == array.ndim - 1 else np.moveaxis(array, self.axis, -1)

    def _aligned(self, array: NDArray[Any] | None, name: str) -> NDArray[Any] | None:
        """Return ``array`` in a shape that broadcasts to that of ``y`` with its axis last."""
        if array is None:
            return None
        if array.shape == self.y.shape:
            return self._axis_last(array)
        length = self.y.shape[self.axis]
        if array.shape in ((length,), (length, 1)):
            return array.reshape(length)
        raise self._mismatch(name, array.shape)

    def _all_codes(self) -> NDArray[np.int64] | None:
        """Return a code for each value of ``y``, which tells apart both series and groups."""
        if self.codes is None or self.labels is None:
            return None
        if len(self.codes) != self.y.shape[self.axis]:
            raise self._mismatch("groups", self.codes.shape)
        if self.y.size == len(self.codes):
            return self.codes
        series = np.arange(self.y.size // len(self.codes))
        return np.add.outer(series * len(self.labels), self.codes).ravel()

    def _mismatch(self, name: str, shape: tuple[int, ...]) -> ValueError:
        length = self.y.shape[self.axis]
        if self.y.ndim == 1 and len(shape) == 1:
            return ValueError(f"{name} has {shape[0]} rows, but y has {length}")
        if self.y.ndim == 1:
            return ValueError(f"{name} must be one column of {length} rows, but has shape {shape}")
        return ValueError(
            f"{name} has shape {shape}, but needs {length} values along axis {self.axis} of y"
            + ("" if name == "groups" else f", or its whole shape {self.y.shape}")
        )

    def _explain(self, error: _core.BadValue) -> ValueError:
        argument, position, _, value = error.args
        name = argument.lower()
        *others, along = map(int, np.unravel_index(position, self._axis_last(self.y).shape))
        if getattr(self, name).shape != self.y.shape or self.is_column:
            return bad_value(name, place((along,)), value)
        return bad_value(name, place((*others[: self.axis], along, *others[self.axis :])), value)

    def _require_weight(self, weights: NDArray[Any]) -> None:
        """Raise an error that names the first series or group with no weight, if there is one."""
        positive = weights.reshape(-1, weights.shape[-1]) > 0
        codes = np.zeros(positive.shape[1], np.int64) if self.codes is None else self.codes
        covered = np.zeros((len(positive), codes.max() + 1), dtype=bool)
        series, along = np.nonzero(positive)
        covered[series, codes[along]] = True
        if covered.all():
            return
        first, group = np.unravel_index(np.argmin(covered), covered.shape)
        where = "" if self.labels is None else f" in group '{self.labels[group]}'"
        if len(positive) > 1:
            index = list(map(str, np.unravel_index(first, weights.shape[:-1])))
            index.insert(self.axis, ":")
            where += f" for y[{', '.join(index)}]"
        raise ValueError(f"weights are all zero{where}") from None


def fit_short(
    y: Any, x: Any, weights: Any, axis: object, model: Model, threads: int | None
) -> NDArray[np.float64] | None:
    """Fit one short series that needs no conversion. For anything else, errors too, return None."""
    if not (
        type(y) is np.ndarray
        and y.ndim == 1
        and len(y) <= _SHORT_ROWS
        and type(axis) is int
        and -1 <= axis <= 0
        and (x is None or type(x) is np.ndarray)
        and (weights is None or type(weights) is np.ndarray)
    ):
        return None
    fitted = np.empty(len(y))
    try:
        _core.isotonic(y, x, weights, None, model, fitted, threads)
    except (TypeError, ValueError):
        return None
    return fitted


def _read(data: Any, name: str) -> NDArray[Any]:
    """Return an array of the input's own shape that the core reads."""
    if (type(data) is np.ndarray and not data.dtype.names) or not (frame := read_frame(data, name)):
        array = as_numbers(as_array(data, name, math.inf), name)
    elif len(columns := frame[0]) == 1:
        array = columns[0][:, None] if hasattr(data, "columns") else columns[0]
    else:
        array = allocate((len(columns), len(data)), f"converting {name} to one array").T
        for index, column in enumerate(columns):
            array[:, index] = column
    if array.size == 0:
        raise ValueError(f"{name} has no rows" if len(array) == 0 else f"{name} has no columns")
    return array


def _as_axis(axis: object, dimensions: int) -> int:
    if isinstance(axis, bool) or not isinstance(axis, (int, Integral)):
        raise TypeError(f"axis must be an integer, not {axis!r}")
    if not -dimensions <= int(axis) < dimensions:
        raise ValueError(f"axis is {axis}, but y has {dimensions} dimension(s)")
    return int(axis) % dimensions
