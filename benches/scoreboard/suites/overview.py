"""The table that opens the benchmarks and the README: least squares and the peers, in one run."""

from functools import partial

from .. import ours
from ..mixed import mixed
from ..peers import pinball, pyqreg, quantreg
from ..peers.least_squares import LEAST_SQUARES
from ..row import Row, Score
from ..runner import Runner, Suite
from ..tables import duration, table, times

_SHAPES = (
    (1_000, 5),
    (100_000, 10),
    (1_000_000, 2),
    (1_000_000, 10),
    (1_000_000, 50),
    (10_000_000, 10),
    (20_000, 1_000),
)
_PEERS = (quantreg.BR, quantreg.PFN, pinball.BR, pinball.PFN, pyqreg.IPM, pyqreg.PREPROCESSED)


def _rival(score: Score) -> str:
    rival = score.fastest_rival
    if rival is None or score.ratio is None:
        return score.verdict
    name = f", {rival.side.name}" if rival.side.is_peer else ""
    return f"{duration(rival.seconds)} ({times(score.ratio)}{name})"


def _run(runner: Runner) -> str:
    lines = []
    for n, p in _SHAPES:
        # Rows of one name share their measurements, so taufit is timed once.
        row = partial(Row, f"{n:,} x {p:,}, mixed", partial(mixed, n, p), [ours.AUTO])
        if scores := runner.run([row([LEAST_SQUARES]), row(_PEERS)]):
            own = scores[0].results.get(ours.AUTO.name)
            lines.append(
                [f"{n:,} x {p:,}", duration(own.seconds) if own else "failed", *map(_rival, scores)]
            )
    return table(["Median regression", "taufit", "Least squares", "Fastest exact peer"], lines)


SUITE = Suite("overview", "At a glance", _run)
