"""A row of the scoreboard, its results and its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from .side import P, Side

# Interior-point peers stop at a duality gap, which leaves their loss up to this much too high.
EXACT_WITHIN = 1e-9


@dataclass(frozen=True)
class Row(Generic[P]):
    """Our slowest side should be ``target`` times as fast as the fastest exact rival.

    Rows with the same name must have the same problem: they share their measurements.
    """

    name: str
    problem: Callable[[], P]
    ours: Sequence[Side[P]]
    rivals: Sequence[Side[P]]
    target: float | None = None


@dataclass(frozen=True)
class Result:
    """A side's time, and the share by which its loss exceeds the lowest in its row."""

    side: Side[Any]
    seconds: float
    excess: float

    @property
    def inexact(self) -> bool:
        """Whether the loss is too high, or not a number."""
        return not self.excess <= EXACT_WITHIN


@dataclass(frozen=True)
class Score:
    """The results of a row by side name. A side that was tried and gave none is in ``failed``."""

    row: Row[Any]
    results: dict[str, Result]
    failed: frozenset[str]

    @property
    def wrong(self) -> bool:
        """Whether one of our own calls failed or missed the lowest loss."""
        own = [side.name for side in (*self.row.ours, *self.row.rivals) if not side.is_peer]
        # A side that was left out for its size has neither failed nor a result.
        inexact = {name for name, result in self.results.items() if result.inexact}
        return any(name in self.failed or name in inexact for name in own)

    @property
    def fastest_rival(self) -> Result | None:
        """The fastest rival that counts."""
        counted = [
            result
            for result in self._of(self.row.rivals)
            if result.side.kind != "approximate" and not result.inexact
        ]
        return min(counted, key=lambda result: result.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the fastest rival we are."""
        rival = self.fastest_rival
        return None if self.wrong or rival is None else rival.seconds / self._our_seconds

    @property
    def verdict(self) -> str:
        """One of "met", "missed" and "WRONG", or nothing if there is nothing to judge."""
        if self.wrong:
            return "WRONG"
        if self.row.target is None or self.ratio is None:
            return ""
        beaten = any(
            result.side.kind == "approximate" and result.seconds < self._our_seconds
            for result in self._of(self.row.rivals)
        )
        return "met" if self.ratio >= self.row.target and not beaten else "missed"

    @property
    def _our_seconds(self) -> float:
        return max(result.seconds for result in self._of(self.row.ours))

    def _of(self, sides: Sequence[Side[Any]]) -> list[Result]:
        return [self.results[side.name] for side in sides if side.name in self.results]
