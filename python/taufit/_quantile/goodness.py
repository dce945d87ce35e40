"""Goodness of fit: the loss of an intercept alone, and the asymmetric Laplace likelihood."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.data import Data


class Totals(NamedTuple):
    """The number of rows with positive weight, and the sum of the weights."""

    rows: int
    weight: float


def totals(data: Data) -> Totals:
    """Count and weigh the rows."""
    if data.weights is None:
        return Totals(len(data.y), float(len(data.y)))
    return Totals(int(np.count_nonzero(data.weights)), float(data.weights.sum(dtype=np.float64)))


def null_losses(data: Data, levels: list[float], threads: int | None) -> list[float]:
    """Return the weighted sum of check losses about each level's sample quantile."""
    quantiles = _core.sample_quantiles(data.y, data.weights, np.array(levels), threads)
    constant = np.broadcast_to(quantiles, (len(data.y), len(levels)))
    weight = totals(data).weight
    return [m * weight for m in _core.pinball_loss(constant, data.y, data.weights, levels, threads)]


def log_likelihood(
    losses: NDArray[np.float64], levels: list[float], counts: Totals
) -> NDArray[np.float64]:
    """Return n (log(tau (1 - tau)) - 1 - log(mean loss)), which is infinite for a perfect fit."""
    tau = np.array(levels)
    with np.errstate(divide="ignore"):
        return np.asarray(
            counts.rows * (np.log(tau * (1 - tau)) - 1 - np.log(losses / counts.weight))
        )
