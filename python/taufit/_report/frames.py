"""Coefficients as a tidy data frame."""

import math
from typing import Any

import numpy as np

from taufit._base.extras import import_extra
from taufit._base.types import Floats


def coefficient_frame(coef: Floats, names: list[str], **axes: Any) -> Any:
    """Return a row for each coefficient. ``axes`` label those of ``coef`` before the last."""
    columns = {}
    for axis, (name, labels) in enumerate({**axes, "term": np.array(names, object)}.items()):
        repeated = np.repeat(labels, math.prod(coef.shape[axis + 1 :]))
        columns[name] = np.tile(repeated, math.prod(coef.shape[:axis]))
    pandas = import_extra("pandas", "formula", "to_frame")
    return pandas.DataFrame({**columns, "coef": coef.flatten()})
