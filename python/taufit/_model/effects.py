"""Fitted fixed effects, and which sums of them the data determines.

Each label has a key, and a row's sum of effects is estimable exactly when the keys of its labels
sum to a multiple of a prime. The core's ``estimable.rs`` gives the reason.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.display import read_only
from taufit._base.extras import import_extra
from taufit._base.public import public
from taufit._base.records import Reading, require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats, Integers, Labels, Mask
from taufit._input.absorb import LabelColumn
from taufit._input.labels import find_labels


class EffectSet(NamedTuple):
    """One set of effects, as a model holds it."""

    name: str
    # The distinct labels, sorted, and their effects as levels x labels.
    labels: Labels
    values: Floats
    # The key of each label, or None if every sum of effects is estimable.
    keys: Integers | None

    def unpacked(self, reading: Reading) -> "EffectSet":
        """Return the set that was saved, having checked it."""
        labels, keys = self.labels, self.keys
        if self.values.shape[1:] != labels.shape or not np.isfinite(self.values).all():
            raise ValueError("effects must have a finite value for each level and label")
        if not len(labels) or (labels[1:] <= labels[:-1]).any():
            raise ValueError("the labels of effects must be distinct and sorted")
        if keys is not None:
            require_shape(keys, labels.shape, "keys")
            if keys.min() < 0 or keys.max() >= _core.KEY_PRIME:
                raise ValueError(f"keys must be from 0 to {_core.KEY_PRIME - 1}")
        return self


@public
class Effects(Saved):
    """One set of fitted fixed effects, as ``fit.effects`` holds them. ``effects[label]`` is one.

    Examples
    --------
    >>> import taufit as tf
    >>> x, y = [1, 2, 3, 1, 2, 3], [2, 4, 6, 12, 14, 16]
    >>> effects = tf.quantile_regression(x, y, absorb={"firm": list("aaabbb")}).effects["firm"]
    >>> effects.labels.tolist(), effects.values.tolist(), float(effects["b"])
    (['a', 'b'], [0.0, 10.0], 10.0)
    """

    _saved: ClassVar = {"set": EffectSet, "tau": float | list[float]}
    _noun = "set of effects"
    _set: EffectSet
    _tau: float | list[float]

    def __init__(self, fitted: EffectSet, tau: float | list[float]) -> None:
        vars(self).update(_set=fitted, _tau=tau)

    @property
    def labels(self) -> Labels:
        """The g distinct labels, sorted."""
        return read_only(self._set.labels.view())

    @property
    def values(self) -> Floats:
        """The effect of each label, of shape (g,), or (k, g) for a sequence of k levels."""
        return read_only(self._set.values.view() if np.ndim(self._tau) else self._set.values[0])

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each label and a column for each level."""
        pandas = import_extra("pandas", "formula", "to_frame")
        index = pandas.Index(self._set.labels, name=self._set.name)
        columns = pandas.Index(np.atleast_1d(self._tau), name="tau")
        return pandas.DataFrame(self._set.values.T.copy(), index, columns)

    def __getitem__(self, label: Any) -> Any:
        try:
            return self.values.T[find_labels([label], self._set.labels, self._set.name)[0]]
        except ValueError:
            raise KeyError(label) from None

    def __iter__(self) -> Any:
        return iter(self._set.labels)

    def __len__(self) -> int:
        return len(self._set.labels)

    def __repr__(self) -> str:
        low, high = self._set.values.min(), self._set.values.max()
        return f"Effects of {self._set.name!r}: {len(self):,} labels, from {low:.6g} to {high:.6g}"


def find_effects(
    sets: Sequence[EffectSet], columns: list[LabelColumn], lenient: bool = False
) -> list[Integers]:
    """Return the position of each new row's label in each set; if ``lenient``, -1 for none."""
    fitted = [one.name for one in sets]
    if len(columns) != len(sets):
        raise ValueError(
            f"the fit has the fixed effects {fitted}, so predict needs absorb with "
            f"{len(sets)} column(s) of labels, not {len(columns)}"
        )
    found = []
    for position, (column, one) in enumerate(zip(columns, sets, strict=True)):
        if column.name not in (None, one.name) and one.name != f"absorb{position}":
            raise ValueError(
                f"absorb has {column.name!r} where the fit has {one.name!r}; pass {fitted}"
            )
        found.append(find_labels(column.values, one.labels, column.argument, lenient))
    return found


def null_keys(codes: list[Integers], counts: list[int]) -> Sequence[Integers | None]:
    """Return the keys of each set's labels, or None for each if every combination is estimable.

    ``codes`` holds each set's labels at the rows of positive weight, or at rows that span those.
    ``counts`` is the number of labels in each set.
    """
    if len(codes) == 1 and np.count_nonzero(np.bincount(codes[0])) == counts[0]:
        return [None]
    starts = np.cumsum([0, *counts])
    rows = np.column_stack(codes) + starts[:-1]
    keys = np.split(_core.null_keys(rows, sum(counts)), starts[1:-1])
    return keys if any((own != own[0]).any() for own in keys) else [None] * len(codes)


def undetermined(sets: Sequence[EffectSet], codes: list[Integers]) -> Mask:
    """Return the mask of the rows, with these labels, whose sum of effects is not estimable."""
    total = np.zeros(len(codes[0]), np.int64)
    for one, labels in zip(sets, codes, strict=True):
        if one.keys is not None:
            total += one.keys[labels]
            total %= _core.KEY_PRIME
    return total.astype(np.bool_)
