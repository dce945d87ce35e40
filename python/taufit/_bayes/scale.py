"""The default scale of the working likelihood."""

import numpy as np

from taufit._quantile.result import QuantileFit
from taufit._quantile.sample import quantile


def matched_scale(fit: QuantileFit, level: int, bandwidth: float, rows: tuple[int, float]) -> float:
    """Return ``tau (1 - tau) / f``, where ``f`` is the density of the level's residuals at zero.

    Under equal spread the posterior is then as wide as the estimate's error, so the prior gets
    its due weight against the data. Unlike the mean loss, this does not grow with outliers.
    ``rows`` are the observations, and the equally weighted ones that they are worth.
    """
    tau, (count, effective) = fit._levels[level], rows
    weights = fit._training_rows("scale")[0].weights
    residuals = np.atleast_2d(fit.residuals)[level]
    # The rows of the basis lie on the fit whatever the density is.
    reach = bandwidth + fit._rank / (2 * count)
    ends = np.clip([tau - reach, tau + reach], min(0.5 / count, tau / 2), 1 - 0.5 / max(count, 2))
    low, high = quantile(residuals, ends, weights=weights, threads=fit._threads)
    if high > low:
        return float(tau * (1 - tau) * (high - low) / (2 * bandwidth) * count / effective)
    # The quantile is a point mass.
    losses = np.maximum(tau * residuals, (tau - 1) * residuals)
    return float(np.average(losses, weights=weights))
