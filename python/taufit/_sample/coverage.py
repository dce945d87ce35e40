"""How often the responses lie at or below their predicted quantiles."""

import math
from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.arguments import as_levels
from taufit._base.types import Floats
from taufit._sample.forecasts import Forecasts, Scored, drops_missing, require_weight


class Shares(NamedTuple):
    """The weighted shares of the rows below each quantile, without and with those that equal it."""

    below: Floats
    reached: Floats
    # Kish's number of equally weighted rows that are as informative.
    rows: float


def coverage(
    y: Any, quantiles: Any, tau: Any, *, weights: Any = None, missing: str = "raise"
) -> Any:
    """Return the weighted share of ``y`` that is at or below each predicted quantile.

    If the quantiles are right and y has no ties, the share is near the level. This is the
    distribution function of `pit` at the levels. `plot_coverage` draws it.

    Parameters
    ----------
    y, quantiles, tau, weights, missing
        As in `crps`. One level may be given as a number.

    Returns
    -------
    float, or ndarray of shape (k,) for a sequence of levels

    Examples
    --------
    >>> import taufit as tf
    >>> tf.coverage([1, 2, 3, 4], [[1.5, 3.5]] * 4, [0.25, 0.75])
    array([0.25, 0.75])
    """
    levels, single = as_levels(tau)
    reached = shares(y, quantiles, levels, weights, missing).reached
    return float(reached[0]) if single else reached


def shares(y: Any, quantiles: Any, levels: list[float], weights: Any, missing: object) -> Shares:
    """Return all that is known of the coverage."""
    drop = drops_missing(missing)
    sums = Forecasts(y, {"quantiles": quantiles}, levels, weights, drop).summed(_sums, _added)
    weight = require_weight(sums["weight"], drop)
    below, reached = (np.minimum(np.divide(sums[key], weight), 1.0) for key in ("below", "reached"))
    return Shares(below, reached, (weight / sums["norm"]) ** 2)


def _sums(scored: Scored) -> dict[str, Any]:
    return scored.call(_core.coverage_sums)


def _added(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    sums = {key: np.add(first[key], second[key]) for key in ("below", "reached", "weight")}
    return sums | {"norm": math.hypot(first["norm"], second["norm"])}
