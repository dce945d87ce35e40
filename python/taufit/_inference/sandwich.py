"""The sandwich ``H^-1 J H^-1`` of a fit, and the reasons why it may not hold."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.findings import Findings
from taufit._progress import reporting

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# A direction has no density if it has this little of the largest.
_NO_DENSITY = 1e-10
# Nor if the rows on the fit, which show no spread, hold this much of it.
_ONLY_ON_FIT = 1 - 1e-3
# A coefficient depends on such a direction if more than rounding lies along it.
_ALONG = 1e-6
# Below this many rows in the tail for each coefficient, intervals cover noticeably too little.
_TAIL_ROWS = 5
# Ties are worth a note from this share of the bandwidth.
_SOME_TIES = 0.25


class Sandwich:
    """What the core sums over the rows, in coordinates in which ``J`` is the identity.

    Attributes
    ----------
    rows : int
        The observations.
    directions : ndarray of shape (p, rank)
        The change in the coefficients along each coordinate.
    transform : ndarray of shape (rank, rank)
        The same for the coordinates of the fit's proof.
    bandwidth : list of float
    """

    def __init__(
        self,
        fit: "QuantileFit",
        settings: tuple[str, bool, bool],
        threads: int | None,
        progress: object,
    ) -> None:
        with reporting(progress, len(fit._levels), "level") as report:
            sizes, maps, squares, levels = self._sum(fit, settings, threads, report)
        self.rows, self._effective_rows = round(sizes[0]), sizes[1]
        self.transform, self.directions = maps
        self._hessians, self._on_fit = squares
        self.bandwidth, self._tied, self._crossed = map(list, zip(*levels, strict=True))
        self._levels, self._density = fit._levels, settings[0]

    def breads(self, findings: Findings) -> NDArray[np.float64]:
        """Return ``H^-1`` for each level, as levels x p x rank, and record what is in doubt."""
        self._check_rows(findings)
        breads = np.empty((len(self._levels), *self.directions.shape))
        for k, (hessian, on_fit) in enumerate(zip(self._hessians, self._on_fit, strict=True)):
            values, vectors = np.linalg.eigh(np.where(np.isfinite(hessian).all(), hessian, 0.0))
            held = values > _NO_DENSITY * max(values[-1], 0.0)
            root = vectors[:, held] / np.sqrt(values[held])
            breads[k] = self.directions @ root @ root.T
            if not held.all():
                findings.withhold(
                    k,
                    self._depending_on(vectors[:, ~held]),
                    "the rows that determine it are too few or too tied to show a density",
                )
            shares = root.T @ on_fit @ root
            if self._density != "common" and shares.trace() > _ONLY_ON_FIT:
                values, vectors = np.linalg.eigh(shares)
                findings.withhold(
                    k,
                    self._depending_on(root @ vectors[:, values > _ONLY_ON_FIT]),
                    "it rests on rows that lie on the fit, with no others near",
                )
        return breads

    @staticmethod
    def _sum(
        fit: "QuantileFit",
        settings: tuple[str, bool, bool],
        threads: int | None,
        report: "_core.Progress",
    ) -> Any:
        data, proof = fit._training_rows("summary")
        training = data.x.values, data.y, data.weights
        return _core.sandwich(proof, training, settings, threads, report)

    def _depending_on(self, steps: NDArray[np.float64]) -> Any:
        """Return a mask of the coefficients that change along any of these columns."""
        along = np.abs(self.directions @ (steps / np.linalg.norm(steps, axis=0)))
        return (along > _ALONG * np.abs(self.directions).max(axis=1, keepdims=True)).any(axis=1)

    def _check_rows(self, findings: Findings) -> None:
        rank = self.directions.shape[1]
        for k, tau in enumerate(self._levels):
            tail, tied = self._effective_rows * min(tau, 1 - tau), self._tied[k]
            few = f"too few rows lie in the tail (about {tail:.3g} for {rank} coefficients)"
            mass = f"a point mass at the quantile ({tied:.0%} of the rows lie on the fit)"
            if tied > self.bandwidth[k]:
                findings.withhold(k, None, f"{mass} makes any estimate unreliable")
            elif tail < 1 + rank / 2:
                findings.withhold(k, None, few)
            elif tail < _TAIL_ROWS * rank:
                findings.caution(k, f"the errors are rough: {few}")
            elif tied > _SOME_TIES * self.bandwidth[k]:
                findings.caution(k, f"{mass} makes the errors unreliable")
            if crossed := round(self._crossed[k]):
                findings.caution(
                    k, f"the fits at tau - h and tau + h meet or cross at {crossed:,} rows, "
                    "whose density is taken as 0; rows near those can make the errors too small, "
                    "so compare se='ker' or 'boot'"
                )  # fmt: skip
