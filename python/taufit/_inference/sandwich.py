"""The sandwich ``H^-1 J H^-1`` of a fit, and the reasons why it may not hold."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.findings import Findings
from taufit._progress import reporting

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# Below this many rows in the tail for each coefficient, intervals cover noticeably too little.
_TAIL_ROWS = 5
# Ties are worth a note from this share of the bandwidth.
_SOME_TIES = 0.25

_NO_DENSITY = (
    "the rows that determine it are too few or too tied to show a density",
    "it rests on rows that lie on the fit, with no others near",
)
_CAPPED = "so the density is capped by a kernel estimate; se='nid' gives the errors without the cap"
_UNCAPPED = (
    "whose density is taken as 0; rows near those can make the errors too small, "
    "so compare se='ker' or 'boot'"
)


class Level(NamedTuple):
    """What is particular to one level, as in `_core.sandwich`."""

    hessian: NDArray[np.float64]
    on_fit: NDArray[np.float64]
    ceiling: NDArray[np.float64] | None
    tied: float
    crossed: float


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
    substitute : tuple of str, or None
        The name and title of the method, if the one asked for could not be used.
    """

    substitute: tuple[str, str] | None = None

    def __init__(
        self,
        fit: "QuantileFit",
        settings: tuple[str, bool, bool],
        threads: int | None,
        progress: object,
    ) -> None:
        with reporting(progress, len(fit._levels), "level") as report:
            sizes, maps, levels = self._sum(fit, settings, threads, report)
        self.rows, self._effective_rows = round(sizes[0]), sizes[1]
        self.transform, self.directions = maps
        self.bandwidth = [level[1] for level in levels]
        self._found = [
            Level._make([*squares, tied, crossed]) for squares, _, tied, crossed in levels
        ]
        self._levels, self._density = fit._levels, settings[0]

    def breads(self, findings: Findings) -> NDArray[np.float64]:
        """Return ``H^-1`` for each level, as levels x p x rank, and record what is in doubt."""
        self._check_rows(findings)
        breads = np.empty((len(self._levels), *self.directions.shape))
        for k, (hessian, on_fit, ceiling, _, crossed) in enumerate(self._found):
            own = None if self._density == "common" else on_fit
            breads[k], masks, capped = _core.bread(self.directions, hessian, own, ceiling)
            for mask, reason in zip(masks, _NO_DENSITY, strict=True):
                if mask is not None:
                    findings.withhold(k, mask, reason)
            if rows := round(crossed):
                crossing = f"the fits at tau - h and tau + h meet or cross at {rows:,} rows"
                findings.caution(k, f"{crossing}, {_CAPPED if capped else _UNCAPPED}")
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

    def _check_rows(self, findings: Findings) -> None:
        rank = self.directions.shape[1]
        for k, tau in enumerate(self._levels):
            tail, tied = self._effective_rows * min(tau, 1 - tau), self._found[k].tied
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
