"""Cluster labels as 64 bits that depend on a label's value, and not on how a partition holds it.

One file may have floats where another has integers, or dates in another unit or time zone.
"""

import datetime
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taufit._input.labels import Codes

# Labels of two of these kinds are never equal, and cannot be sorted together.
KINDS = ["numbers", "dates", "durations", "text", "other objects"]
_KIND_OF_DTYPE = {"M": "dates", "m": "durations", **dict.fromkeys("biuf", "numbers")}


def keys_of(labels: NDArray[Any]) -> tuple[Codes, int]:
    """Return 64 bits for each of a partition's distinct labels, and their place in `KINDS`."""
    kind = _KIND_OF_DTYPE.get(labels.dtype.kind) or _kind_of(labels[0])
    if kind == "numbers":
        keys = hashed(_number_bits(labels))
    elif kind == "dates":
        dates = pd.to_datetime(labels, utc=True).tz_localize(None).to_numpy()
        keys = _time_keys(dates, "M8[s]")
    elif kind == "durations":
        keys = _time_keys(pd.to_timedelta(labels).values, "m8[s]")
    else:
        keys = hashed(labels if kind == "text" else np.array(list(map(str, labels)), object))
    return keys, KINDS.index(kind)


def hashed(values: NDArray[Any]) -> Codes:
    """Return 64 well-mixed bits for each integer or string."""
    return np.asarray(pd.util.hash_array(values, categorize=False)).view(np.int64)


def _kind_of(label: object) -> str:
    # NumPy's durations are integers too, so numbers come last.
    if isinstance(label, datetime.date | np.datetime64):
        return "dates"
    if isinstance(label, datetime.timedelta | np.timedelta64):
        return "durations"
    if isinstance(label, Real | Decimal | np.bool_):
        return "numbers"
    return "text" if isinstance(label, str) else "other objects"


def _number_bits(labels: NDArray[Any]) -> Codes:
    """Return a whole number's own 64 bits, and for any other those of its float."""
    if labels.dtype == object:
        return np.fromiter(map(_object_bits, labels), np.uint64, len(labels)).view(np.int64)
    if labels.dtype.kind != "f":
        return labels.astype(np.int64)
    floats = labels.astype(np.float64)
    wrapped = np.where((floats >= 2.0**63) & (floats < 2.0**64), floats - 2.0**64, floats)
    whole = (wrapped == np.rint(wrapped)) & (wrapped >= -(2.0**63)) & (wrapped < 2.0**63)
    return np.where(whole, np.where(whole, wrapped, 0).astype(np.int64), floats.view(np.int64))


def _object_bits(label: Any) -> int:
    """Return `_number_bits` of one number, which may have more digits than a float."""
    exact = Fraction(label.item() if isinstance(label, np.generic) else label)
    if exact.denominator == 1 and -(2**63) <= exact < 2**64:
        return int(exact) % 2**64
    if abs(exact) <= np.finfo(np.float64).max.item() and float(exact) == exact:
        return int(np.float64(exact).view(np.uint64))
    return int(hashed(np.array([str(exact)], object))[0]) % 2**64


def _time_keys(times: NDArray[Any], in_seconds: str) -> Codes:
    """Hash whole seconds and the rest apart, since no one unit holds every time exactly."""
    seconds = times.astype(in_seconds)
    rest = (times - seconds).astype("m8[ns]")
    return hashed(hashed(seconds.view(np.int64)) ^ rest.view(np.int64))
