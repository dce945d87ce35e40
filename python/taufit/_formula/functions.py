"""The functions that every formula can call, and the attributes that a saved one may use."""

from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import TRANSFORMS


class Categorical(NamedTuple):
    """What ``C(...)`` returns: values to be taken as labels, and how to code them."""

    data: Any
    contrasts: Any = None
    levels: Any = None


_FORMULAIC = "bs cc cr cs center scale standardize poly lag I contr Treatment Poly Sum Helmert Diff"
_NUMPY = "log log2 log10 log1p exp exp2 expm1 sqrt sin cos tan arcsinh floor ceil sign"
FUNCTIONS: dict[str, Any] = {
    **{name: TRANSFORMS[name] for name in _FORMULAIC.split()},
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **{f.__name__: f for f in (abs, round, min, max, len, range, list, bool, int, float, str)},
    "np": np,
    "C": Categorical,
    "factor": Categorical,
}

# These give the same for an array as for a series.
TAKE_ARRAYS = frozenset({*_NUMPY.split(), "abs", "I", "bs", "cc", "cr", "cs", "poly"})

# With one of these, an expression says itself what becomes of a missing value.
HANDLE_MISSING = frozenset(
    {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num", "lag", "shift"}
)

# None of these reads a file, runs text as code, or leads to an object that does.
_SAFE = {
    "NumPy": "abs pi e inf nan where clip round isin digitize interp select array arange linspace "
    "column_stack mean median std var min max sum quantile percentile nanmean nanmedian nanstd "
    "nanquantile float64 int64",
    "series": "astype between map dt year quarter month day dayofweek dayofyear hour days "
    "str lower upper strip startswith endswith",
    "contrasts": "treatment SAS sum helmert diff poly custom",
}
SAFE_ATTRIBUTES = HANDLE_MISSING.union(
    *map(str.split, _SAFE.values()),
    (name for name, value in vars(np).items() if isinstance(value, np.ufunc)),
)
