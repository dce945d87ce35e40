"""Coefficients as a tidy data frame."""

import math
from typing import Any

import numpy as np

from taufit._base.extras import import_extra
from taufit._base.types import Floats, Integers
from taufit._input.keys import Keys


def coefficient_frame(coef: Floats, names: list[str], **axes: Any) -> Any:
    """Return a row for each coefficient. ``axes`` label those of ``coef`` before the last."""
    columns = {}
    for axis, (name, labels) in enumerate({**axes, "term": np.array(names, object)}.items()):
        repeated = np.repeat(labels, math.prod(coef.shape[axis + 1 :]))
        columns[name] = np.tile(repeated, math.prod(coef.shape[:axis]))
    pandas = import_extra("pandas", "formula", "to_frame")
    return pandas.DataFrame({**columns, "coef": coef.flatten()})


def with_keys(frame: Any, keys: Keys, groups: Integers) -> Any:
    """Return a frame with the keys of its rows' ``groups`` as its first columns.

    A key that has the name of another column gains an underscore.
    """
    for position, (name, values) in enumerate(keys.columns().items()):
        frame.insert(position, name + "_" * (name in frame.columns), values[groups])
    return frame
