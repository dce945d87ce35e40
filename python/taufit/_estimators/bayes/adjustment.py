"""Yang, Wang and He's adjustment.

Let ``S`` be the posterior covariance under the working likelihood, and ``P`` the prior's precision.
The posterior mean misses the truth by ``S (score / sigma + P (prior mean - truth))``, so in
coordinates where ``J = I`` the covariance of that error is ``S (tau (1 - tau) / sigma^2 + P) S``.
With a flat prior this is their formula, and with a dominant one it is the prior's covariance.
"""

from typing import Any

import numpy as np

from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats


def spread_root(points: Floats) -> Floats:
    """Return a square root of the covariance of chains x draws x coordinates."""
    flat = points.reshape(-1, points.shape[-1])
    triangle: Any = np.linalg.qr(flat - flat.mean(axis=0), mode="r")
    root: Floats = triangle.T / np.sqrt(len(flat) - 1)
    return root


def adjusted(points: Floats, variances: Floats) -> Floats:
    """Stretch draws about their mean, from the covariance ``S`` to ``S diag(variances) S``.

    Of the linear maps that do so, this one is symmetric once the draws are whitened, so it does
    not depend on the coordinates.
    """
    mean, root = points.mean(axis=(0, 1)), spread_root(points)
    stretch = symmetric_root(root.T * np.sqrt(variances))
    correlated, deviations = unit_rows(root)
    whitening = np.linalg.pinv(correlated) / np.where(deviations > 0, deviations, 1.0)
    moved: Floats = mean + (points - mean) @ (root @ stretch @ whitening).T
    return moved


def symmetric_root(root: Floats) -> Floats:
    """Return the symmetric root of ``root @ root.T``."""
    vectors, values, _ = np.linalg.svd(root, full_matrices=False)
    symmetric: Floats = vectors * values @ vectors.T
    return symmetric
