"""Covariances of the coefficients at several levels.

Each is held as a root ``R`` with covariance ``R R'``. That keeps the digits of strongly correlated
coefficients, and the range of extreme units.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._inference.stepwise import root_of
from taufit._memory import allocate

Array = NDArray[np.float64]


class Covariance(ABC):
    """``roots`` is levels x p x any number: each level's own root."""

    roots: Array

    @abstractmethod
    def joint_root(self, columns: Any) -> Array:
        """Return levels x columns x any number: a root for these coefficients at all levels."""

    def require_joint(self) -> None:
        """Raise if only the standard errors are meaningful."""
        return


class Bridge(Covariance):
    """Independent rows, whose scores at two levels have covariance ``min(s, t) - s t``."""

    def __init__(self, breads: Array, levels: list[float]) -> None:
        self._breads, self._levels = breads, np.array(levels)
        self.roots = breads * np.sqrt(self._levels * (1 - self._levels))[:, None, None]

    def joint_root(self, columns: Any) -> Array:
        """Return the root; see `Covariance`."""
        taus, breads = self._levels, self._breads[:, columns]
        bridge = root_of(np.minimum.outer(taus, taus) * (1 - np.maximum.outer(taus, taus)))
        count, width, rank = breads.shape
        root = allocate((count, width, count, rank), "the joint covariance")
        np.multiply(bridge[:, None, :, None], breads[:, :, None, :], out=root)
        return root.reshape(count, width, -1)


class Draws(Covariance):
    """The covariance of draws x levels x p. A draw that is NaN at some level is left out there."""

    def __init__(self, draws: Array) -> None:
        self._draws = draws
        self.roots = _deviations(draws, ~np.isnan(draws[..., :1]))

    def joint_root(self, columns: Any) -> Array:
        """Return the root, from the draws that every level has, if it has any."""
        solved = ~np.isnan(self._draws[..., :1])
        complete = solved & (solved | ~solved.any(axis=0)).all(axis=1, keepdims=True)
        return _deviations(self._draws[..., columns], complete)


class Separate(Covariance):
    """Errors that say nothing of how coefficients vary together, for the given ``reason``."""

    def __init__(self, roots: Array, reason: str) -> None:
        self.roots, self._reason = roots, reason

    def joint_root(self, columns: Any) -> Array:
        """Raise."""
        raise ValueError(self._reason)

    def require_joint(self) -> None:
        """Raise."""
        raise ValueError(self._reason)


def _deviations(draws: Array, solved: Any) -> Array:
    count = np.maximum(solved.sum(axis=0), 2)
    mean = np.where(solved, draws, 0.0).sum(axis=0) / count
    deviations: Array = np.where(solved, draws - mean, 0.0) / np.sqrt(count - 1)
    return np.moveaxis(deviations, 0, -1)


def lengths(roots: Array) -> Array:
    """Return the standard deviations: the lengths along the last axis, without overflow."""
    largest = np.abs(roots).max(axis=-1, initial=0.0)
    unit = np.where(largest > 0, largest, 1.0)
    deviations: Array = largest * np.linalg.norm(roots / unit[..., None], axis=-1)
    return deviations


def unit_rows(roots: Array) -> tuple[Array, Array]:
    """Return a root of the correlations, and the standard deviations. Zero rows stay zero."""
    deviations = lengths(roots)
    return roots / np.where(deviations > 0, deviations, 1.0)[..., None], deviations
