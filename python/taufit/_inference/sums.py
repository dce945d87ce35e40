"""Where a summary's sums over the training rows come from, and which methods those allow."""

from typing import TYPE_CHECKING

from taufit import _core
from taufit._cached import cached_property
from taufit._inference.clusters import Scores
from taufit._inference.findings import Findings
from taufit._inference.frequency import require_whole
from taufit._inference.groups import Groups
from taufit._inference.sandwich import Sandwich

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit


class Sums:
    """For rows in memory, which allow any ``se``. ``counts`` says that weights are frequencies."""

    sandwich: type[Sandwich] = Sandwich
    scores: type[Scores] = Scores
    # Whether the scores stand in for X'X even without clusters.
    by_rows = False

    def __init__(self, fit: "QuantileFit", counts: bool, threads: int | None) -> None:
        self._fit, self._threads = fit, threads
        self.weighted = self._read_weights(counts)
        self.frequency = counts and self.weighted

    def default_method(self, clustered: bool) -> str:
        """Return the ``se`` that suits the design."""
        if self._fit._equalised or self._groups.short_panel:
            return "ker"
        # A kernel's window narrows as a row's weight grows, so it misses those that count most.
        return "ker" if clustered and self._groups.has_equal_weights else "nid"

    def uniform_kernel(self, clustered: bool) -> str | None:
        """Return the title of ``se="ker"``, if its kernel is the uniform one."""
        return "Parente-Santos Silva kernel sandwich" if clustered or self._fit._equalised else None

    def require_offered(self, se: str, clustered: bool) -> None:
        """Raise unless this method can be used."""
        if self._fit.aliased.all():
            raise ValueError("every column of X is zero, so there is no coefficient to summarize")

    def check_groups(self, bandwidths: list[float], findings: Findings) -> None:
        """Record the coefficients of groups that are too small for a density of their own."""
        self._groups.check(bandwidths, findings)

    def _read_weights(self, counts: bool) -> bool:
        """Say whether there are weights, which must be whole if they are ``counts``."""
        weights = self._fit._training_rows("summary")[0].weights
        if counts and weights is not None:
            require_whole(weights)
        return weights is not None

    @cached_property
    def _groups(self) -> Groups:
        data, proof = self._fit._training_rows("summary")
        training = data.x.values, data.y, data.weights
        return Groups(*_core.groups(proof, training, self.frequency, self._threads))
