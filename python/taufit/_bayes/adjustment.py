"""Yang, Wang and He's adjustment, and the covariance of posteriors at several levels.

Let ``S`` be the posterior covariance under the working likelihood, and ``P`` the prior's precision.
The posterior mean misses the truth by ``S (score / sigma + P (prior mean - truth))``, so in
coordinates where ``J = I`` the covariance of that error is ``S (tau (1 - tau) / sigma^2 + P) S``.
With a flat prior this is their formula, and with a dominant one it is the prior's covariance.
"""

from typing import Any

import numpy as np

from taufit._inference.covariance import Array, Bridge, Covariance, unit_rows


def spread_root(points: Array) -> Array:
    """Return a square root of the covariance of chains x draws x coordinates."""
    flat = points.reshape(-1, points.shape[-1])
    triangle: Any = np.linalg.qr(flat - flat.mean(axis=0), mode="r")
    root: Array = triangle.T / np.sqrt(len(flat) - 1)
    return root


def adjusted(points: Array, variances: Array) -> Array:
    """Stretch draws about their mean, from the covariance ``S`` to ``S diag(variances) S``.

    Of the linear maps that do so, this one is symmetric once the draws are whitened, so it does
    not depend on the coordinates.
    """
    mean, root = points.mean(axis=(0, 1)), spread_root(points)
    stretch = symmetric_root(root.T * np.sqrt(variances))
    correlated, deviations = unit_rows(root)
    whitening = np.linalg.pinv(correlated) / np.where(deviations > 0, deviations, 1.0)
    moved: Array = mean + (points - mean) @ (root @ stretch @ whitening).T
    return moved


def symmetric_root(root: Array) -> Array:
    """Return the symmetric root of ``root @ root.T``."""
    vectors, values, _ = np.linalg.svd(root, full_matrices=False)
    symmetric: Array = vectors * values @ vectors.T
    return symmetric


class Levels(Covariance):
    """Levels that were sampled apart. Their errors are linked through the rows' scores.

    ``breads`` is levels x p x rank, or None if the posteriors imply no such link.
    """

    def __init__(self, roots: Array, breads: Array | None, levels: list[float]) -> None:
        self.roots, self._bridge = roots, None if breads is None else Bridge(breads, levels)

    def joint_root(self, columns: Any) -> Array:
        """Return the root; see `Covariance`."""
        if len(self.roots) == 1:
            return self.roots[:, columns]
        if self._bridge is None:
            raise ValueError(
                "the levels were sampled apart, so a statement about several needs a flat prior "
                "and, for likelihood='laplace', adjust=True"
            )
        return self._bridge.joint_root(columns)
