"""The default scale of the working likelihood."""

import numpy as np

from taufit._sample.quantile import quantile
from taufit._training.exact import Dense
from taufit._training.sums import Sandwich


def matched_scale(exact: Dense, level: int, sandwich: Sandwich) -> float:
    """Return ``tau (1 - tau) / f``, where ``f`` is the density of the level's residuals at zero.

    Under equal spread the posterior is then as wide as the estimate's error, so the prior gets
    its due weight against the data. Unlike the mean loss, this does not grow with outliers.
    """
    tau, bandwidth = exact.model.levels[level], sandwich.levels[level].bandwidth
    count, effective = sandwich.rows, sandwich.effective_rows
    weights, residuals = exact.data.weights, exact.all_residuals[level]
    # The rows of the basis lie on the fit whatever the density is.
    reach = bandwidth + exact.model.rank / (2 * count)
    ends = np.clip([tau - reach, tau + reach], min(0.5 / count, tau / 2), 1 - 0.5 / max(count, 2))
    low, high = quantile(residuals, ends, weights=weights, threads=exact.threads)
    if high > low:
        return float(tau * (1 - tau) * (high - low) / (2 * bandwidth) * count / effective)
    # The quantile is a point mass.
    losses = np.maximum(tau * residuals, (tau - 1) * residuals)
    return float(np.average(losses, weights=weights))
