"""The functions that every formula can call, and the attributes that a saved one may use."""

from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import TRANSFORMS

from taufit._formula.smooth_calls import s, te
from taufit._formula.syntax import HANDLE_MISSING
from taufit._formula.transforms import lag, ns


class Categorical(NamedTuple):
    """What ``C(...)`` returns: values to be taken as labels, and how to code them."""

    data: Any
    contrasts: Any = None
    levels: Any = None


_FORMULAIC = "bs cc cr cs center scale standardize poly I contr Treatment Poly Sum Helmert Diff"
_NUMPY = "log log2 log10 log1p exp exp2 expm1 sqrt sin cos tan arcsinh floor ceil sign"
FUNCTIONS: dict[str, Any] = {
    **{name: TRANSFORMS[name] for name in _FORMULAIC.split()},
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **{f.__name__: f for f in (abs, round, min, max, len, range, list, bool, int, float, str)},
    "np": np,
    "C": Categorical,
    "factor": Categorical,
    "as.factor": Categorical,
    "lag": lag,
    "ns": ns,
    "s": s,
    "te": te,
}

# On a series, each of these is the same function of its array. pandas has its own of some others.
ON_ARRAYS = frozenset({"I", "abs", "s", "te", *_NUMPY.split()})

# None of these reads a file, runs text as code, or leads to an object that does.
_SAFE = {
    "NumPy": "abs pi e inf nan where clip round isin digitize interp select array arange linspace "
    "column_stack mean median std var min max sum quantile percentile nanmean nanmedian nanstd "
    "nanquantile float64 int64",
    "series": "astype between map shift dt year quarter month day dayofweek weekday dayofyear "
    "hour minute days total_seconds str lower upper strip startswith endswith",
    "contrasts": "treatment SAS sum helmert diff poly custom",
}
SAFE_ATTRIBUTES = HANDLE_MISSING.union(
    *map(str.split, _SAFE.values()),
    (name for name, value in vars(np).items() if isinstance(value, np.ufunc)),
)


def is_own(function: Any) -> bool:
    """Say whether a function is the user's, and not of Python or of a library that formulas use."""
    source = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None)
    library = (module or type(function if source is None else source).__module__).partition(".")[0]
    known = ("builtins", "datetime", "numpy", "pandas", "formulaic", "interface_meta", "taufit")
    return callable(function) and library not in known
