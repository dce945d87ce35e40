"""Frequency weights, for the methods that need each observation as a row of its own."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._memory import allocate
from taufit._warnings import silenced

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# Beyond this, doubles no longer count one by one.
_MOST_OBSERVATIONS = 2.0**52


def require_whole(weights: Any) -> None:
    """Raise unless the weights are counts."""
    if weights.dtype.kind == "f" and (fractional := weights != np.rint(weights)).any():
        row = np.argmax(fractional)
        raise ValueError(f"frequency weights must be whole, but row {row} has {weights[row]}")
    if weights.sum(dtype=np.float64) > _MOST_OBSERVATIONS:
        raise ValueError(f"frequency weights must add up to at most {_MOST_OBSERVATIONS:.3g}")


def with_rows_repeated(fit: "QuantileFit", se: str) -> "QuantileFit":
    """Return the same fit, of each row repeated by its weight."""
    # The module that fits imports the result, which imports this one.
    from taufit._quantile.regression import CollinearityWarning, quantile_regression

    data = fit._training_rows("summary")[0]
    counts: NDArray[np.int64] = np.asarray(data.weights, np.int64)
    columns = data.x.values if isinstance(data.x.values, list) else data.x.values.T
    what = f"repeating the rows by their frequency weights, as se={se!r} needs,"
    copy = allocate((len(columns) + 1, int(counts.sum())), what)
    for out, column in zip(copy, [data.y, *columns], strict=True):
        out[:] = np.repeat(column, counts)
    with silenced(CollinearityWarning):
        return quantile_regression(
            copy[1:].T, copy[0], fit._levels, fit_intercept=fit._intercept, threads=fit._threads
        )
