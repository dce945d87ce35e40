"""Sets of fixed effects: their labels on the way in, and their values on the way out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._extras import import_extra
from taufit._input.alignment import add_aligned
from taufit._input.data import Data, require_same_index
from taufit._input.frames import native
from taufit._input.labels import Codes, as_labels, find_labels, split_columns
from taufit._quantile.display import read_only
from taufit._saved import fields, listed, typed

# The types of label that JSON holds as they are.
_PLAIN = (str, int, float, bool)


class Absorbed(NamedTuple):
    """One set of effects to fit: its name, a code for each row, and the sorted labels."""

    name: str
    codes: Codes
    labels: NDArray[Any]


class Effects:
    """One set of fitted fixed effects, as ``fit.effects`` holds them. ``effects[label]`` is one.

    Examples
    --------
    >>> import taufit as tf
    >>> x, y = [1, 2, 3, 1, 2, 3], [2, 4, 6, 12, 14, 16]
    >>> effects = tf.quantile_regression(x, y, absorb={"firm": list("aaabbb")}).effects["firm"]
    >>> effects.labels.tolist(), effects.values.tolist(), float(effects["b"])
    (['a', 'b'], [0.0, 10.0], 10.0)
    """

    def __init__(
        self, name: str, labels: NDArray[Any], values: NDArray[np.float64], tau: Any
    ) -> None:
        self._name, self._labels, self._values, self._tau = name, labels, values, tau

    @property
    def labels(self) -> NDArray[Any]:
        """The g distinct labels, sorted."""
        return read_only(self._labels.view())

    @property
    def values(self) -> NDArray[np.float64]:
        """The effect of each label, of shape (g,), or (k, g) for a sequence of k levels."""
        return read_only(self._values.view() if np.ndim(self._tau) else self._values[0])

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each label and a column for each level."""
        pandas = import_extra("pandas", "formula", "to_frame")
        index = pandas.Index(self._labels, name=self._name)
        columns = pandas.Index(np.atleast_1d(self._tau), name="tau")
        return pandas.DataFrame(self._values.T.copy(), index, columns)

    def __getitem__(self, label: Any) -> Any:
        try:
            return self.values.T[find_labels([label], self._labels, self._name)[0]]
        except ValueError:
            raise KeyError(label) from None

    def __iter__(self) -> Any:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        low, high = self._values.min(), self._values.max()
        return f"Effects of {self._name!r}: {len(self):,} labels, from {low:.6g} to {high:.6g}"

    def _saved(self) -> dict[str, Any]:
        kind = self._labels.dtype.kind
        labels = (self._labels.astype(np.int64) if kind in "mM" else self._labels).tolist()
        labels = [one.item() if isinstance(one, np.generic) else one for one in labels]
        if odd := set(map(type, labels)).difference(_PLAIN):
            raise ValueError(
                f"the labels of {self._name} are of type {odd.pop().__name__}, which JSON cannot "
                "hold; use text or numbers, or pickle the fit"
            )
        dtype, values = self._labels.dtype.name, self._values.tolist()
        return {"name": self._name, "dtype": dtype, "labels": labels, "values": values}


def restored(state: object, tau: Any) -> Effects:
    """Return the effects that were saved as JSON."""
    name, dtype, labels, rows = fields(state, ("name", "dtype", "labels", "values"), "effects")
    if (dtype := np.dtype(typed(dtype, str, "dtype"))).kind not in "biufmMO":
        raise ValueError(f"labels cannot be of type {dtype}")
    labels = np.array(listed(labels, _PLAIN, "labels"), dtype)
    rows = [listed(row, (float, int), "values") for row in listed(rows, list, "values")]
    values = np.array(rows, np.float64)
    if values.shape != (np.size(tau), len(labels)) or not np.isfinite(values).all():
        raise ValueError("effects must have a finite value for each level and label")
    if not len(labels) or (labels[1:] <= labels[:-1]).any():
        raise ValueError("the labels of effects must be distinct and sorted")
    return Effects(typed(name, str, "name"), labels, values, tau)


def label_columns(absorb: Any) -> list[tuple[str | None, Any]]:
    """Return each column of labels in ``absorb``, with its name if it has one."""
    if isinstance(absorb, Mapping):
        return [(str(name), column) for name, column in absorb.items()]
    items = list(absorb[:1]) if isinstance(absorb, (list, tuple)) else []
    if isinstance(absorb, str):
        raise TypeError(
            f"absorb is the name {absorb!r}, but there is no data frame to find it in; pass the "
            f"column itself, or write tf.rq('y ~ x | {absorb}', data)"
        )
    if items and hasattr(items[0], "__len__") and not isinstance(items[0], (str, bytes)):
        columns = list(absorb)
    else:
        columns = split_columns(absorb := native(absorb), 1) or [absorb]
    names = getattr(absorb, "column_names", None) or [getattr(c, "name", None) for c in columns]
    names = [None if name is None or name == "" else str(name) for name in names]
    return list(zip(names, columns, strict=True))


def by_argument(columns: list[tuple[str | None, Any]]) -> dict[str, Any]:
    """Return the `label_columns` under the names that errors give them."""
    return {f"absorb[{name or j!r}]": column for j, (name, column) in enumerate(columns)}


def require_rows(name: str, column: Any, count: int, other: tuple[str, Any, int]) -> None:
    """Raise unless a column of ``count`` labels matches another argument: name, value and rows."""
    if count != other[2]:
        raise ValueError(
            f"{name} has {count} rows, but {other[0]} has {other[2]}. A list of lists is read as "
            "one list of labels for each set"
        )
    require_same_index({other[0]: other[1], name: column})


def as_absorbed(absorb: Any, others: list[tuple[str, Any, int]], data: Data) -> list[Absorbed]:
    """Return the sets in ``absorb``, whose rows must be those of the ``others``."""
    if isinstance(absorb, list) and absorb and isinstance(absorb[0], Absorbed):
        return absorb
    columns, sets = label_columns(absorb), dict[str, Absorbed]()
    if not columns:
        raise ValueError("absorb has no columns; pass None for no fixed effects")
    for position, (name, column) in enumerate(columns):
        what = "absorb" if len(columns) == 1 else f"absorb[{name or position!r}]"
        codes, labels = as_labels(column, what)
        for other in others:
            require_rows(what, column, len(codes), other)
        name = f"absorb{position}" if name is None else name
        if name in sets:
            raise ValueError(f"absorb has more than one column named {name!r}")
        sets[name] = Absorbed(name, codes, labels)
    add_aligned(data, by_argument(columns))
    return list(sets.values())
