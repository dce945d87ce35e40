"""Covariances of the coefficients at several levels.

Each is held as a root ``R`` with covariance ``R R'``. That keeps the digits of strongly correlated
coefficients, and the range of extreme units.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from taufit._base.memory import allocate
from taufit._base.records import Reading
from taufit._base.refusal import NotOfferedError
from taufit._base.stepwise import root_of
from taufit._base.types import Floats

_NO_ROWS = "this needs the training rows, which a pickled summary does not hold, nor one from JSON"


class Later:
    """An array that costs a read of the rows, and so is computed on first use."""

    def __init__(self, compute: Callable[[], Floats]) -> None:
        self._compute = compute
        self.value: Floats | None = None

    def __call__(self) -> Floats:
        """Return the array."""
        if self.value is None:
            self.value = self._compute()
        return self.value


class Covariance(NamedTuple):
    """Each level's covariance, and one of three ways to link the levels."""

    # Levels x p x any number: each level's own root.
    roots: Floats
    # For independent rows, levels x p x rank: the inverses of H. In their coordinates the scores
    # at the levels s and t have the covariance min(s, t) - s t.
    breads: Floats | None = None
    # Or a root for all the levels together, as levels x p x any number; or the means to find it.
    joint: Floats | None = None
    later: Later | None = None
    # Why the levels cannot be linked, and whether the coefficients of one level cannot be either.
    unlinked: str | None = None
    separate: bool = False
    # Terms that `with_terms` added: levels x p, which all the levels share; and levels x p x any
    # number, of which each level has its own. `roots` ends with them, and the links lack them.
    shift: Floats | None = None
    own: Floats | None = None

    def with_terms(self, shift: Floats, own: Floats) -> "Covariance":
        """Return the covariance with these further terms."""
        roots = np.concatenate([self.roots, shift[..., None], own], axis=2)
        return self._replace(roots=roots, shift=shift, own=own if own.size else None)

    def added(self, levels: int) -> int:
        """Return how many columns those terms are, at the end of a root for so many levels."""
        return (self.shift is not None) + (0 if self.own is None else levels * self.own.shape[2])

    def joint_root(self, levels: list[float], columns: Any) -> Floats:
        """Return levels x columns x any number: a root for these coefficients at all levels."""
        self.require_joint()
        if len(levels) == 1:
            return self.roots[:, columns]
        parts = [self._linked(levels, columns)]
        if self.shift is not None:
            parts.append(self.shift[:, columns, None])
        if self.own is not None:
            parts.append(_spread(np.eye(len(levels)), self.own[:, columns]))
        return np.concatenate(parts, axis=2) if parts[1:] else parts[0]

    def _linked(self, levels: list[float], columns: Any) -> Floats:
        if self.breads is not None:
            return _bridged(self.breads[:, columns], np.array(levels))
        if self.joint is not None:
            return self.joint[:, columns]
        if self.later is None:
            raise NotOfferedError(self.unlinked or _NO_ROWS)
        return self.later()[:, columns]

    def require_joint(self) -> None:
        """Raise if only the standard errors are meaningful."""
        if self.separate:
            raise NotOfferedError(self.unlinked)

    def packed(self, as_text: bool) -> "Covariance":
        """Return what is saved, which has a root that was left for later if it has been found."""
        if self.later:
            return self._replace(joint=self.later.value, later=None)
        # The breads of a sparse X are computed when they are first indexed.
        return self if self.breads is None else self._replace(breads=self.breads[:])

    def unpacked(self, reading: Reading) -> "Covariance":
        """Return the covariance that was saved, having checked it."""
        shift = None if self.shift is None else self.shift[..., None]
        for root in (self.roots, self.breads, self.joint, shift, self.own):
            if root is not None and (root.ndim != 3 or root.shape[:2] != self.roots.shape[:2]):
                raise ValueError("the roots of the covariance differ in shape")
        return self._replace(later=None)


def of_independent_rows(breads: Floats, levels: list[float]) -> Covariance:
    """Return ``tau (1 - tau) H^-1 H^-T``, in coordinates where ``J`` is the identity."""
    taus = np.array(levels)
    return Covariance(breads * np.sqrt(taus * (1 - taus))[:, None, None], breads=breads)


def of_draws(draws: Floats) -> Covariance:
    """Return the covariance of draws x levels x p. A draw that is NaN at a level is left out there.

    Across the levels it comes from the draws that every level has, if it has any.
    """
    solved = ~np.isnan(draws[..., :1])
    complete = solved & (solved | ~solved.any(axis=0)).all(axis=1, keepdims=True)
    return Covariance(_deviations(draws, solved), joint=_deviations(draws, complete))


def _bridged(breads: Floats, taus: Floats) -> Floats:
    bridge = np.minimum.outer(taus, taus) * (1 - np.maximum.outer(taus, taus))
    return _spread(root_of(bridge), breads)


def _spread(links: Floats, breads: Floats) -> Floats:
    """Return a joint root, given a root of the covariance of the levels' scores."""
    count, width, rank = breads.shape
    root = allocate((count, width, count, rank), "the joint covariance")
    np.multiply(links[:, None, :, None], breads[:, :, None, :], out=root)
    return root.reshape(count, width, -1)


def _deviations(draws: Floats, solved: Any) -> Floats:
    count = np.maximum(solved.sum(axis=0), 2)
    mean = np.where(solved, draws, 0.0).sum(axis=0) / count
    deviations: Floats = np.where(solved, draws - mean, 0.0) / np.sqrt(count - 1)
    return np.moveaxis(deviations, 0, -1)
