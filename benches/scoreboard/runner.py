"""Run the selected rows and keep count of the verdicts."""

import math
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .row import Result, Row, Score
from .side import P, Side
from .tables import duration
from .timing import NoResultError

# BLAS threads spin for a while after a call, and would take a core from the next side.
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class _Measurement:
    seconds: float
    loss: float | None


@dataclass
class Runner:
    """Runs the rows whose names match ``pattern``. Plots go to ``plot_folder``, if there is one."""

    pattern: re.Pattern[str]
    with_peers: bool
    plot_folder: Path | None
    verdicts: Counter[str] = field(default_factory=Counter)
    _measured: dict[tuple[str, str], _Measurement | None] = field(default_factory=dict)

    def selects(self, name: str) -> bool:
        """Whether to run the row with this name."""
        return self.pattern.search(name) is not None

    def run(self, rows: Iterable[Row[P]]) -> list[Score]:
        """Time and score each selected row."""
        scores = [self._score(row) for row in rows if self.selects(row.name)]
        self.verdicts.update(score.verdict for score in scores)
        return scores

    def _score(self, row: Row[P]) -> Score:
        problem = row.problem()
        sides = [
            side
            for side in (*row.ours, *row.rivals)
            if (self.with_peers or not side.is_peer) and math.prod(problem.shape) <= side.max_cells
        ]
        for side in sides:
            if (row.name, side.name) not in self._measured:
                self._measured[row.name, side.name] = _measure(row.name, side, problem)
        measured = [(side, self._measured[row.name, side.name]) for side in sides]
        losses = [one.loss for _, one in measured if one and one.loss is not None]
        lowest = min(filter(math.isfinite, losses), default=math.nan)
        results = {
            side.name: Result(side, one.seconds, _excess(one.loss, lowest, problem.rounding))
            for side, one in measured
            if one
        }
        return Score(row, results, frozenset(side.name for side, one in measured if not one))


@dataclass(frozen=True)
class Suite:
    """A section of the scoreboard. ``run`` returns its Markdown, or nothing if no row ran."""

    name: str
    title: str
    run: Callable[[Runner], str]


def _measure(row_name: str, side: Side[P], problem: P) -> _Measurement | None:
    time.sleep(PAUSE_SECONDS)
    try:
        timing = side.time(problem)
    except NoResultError as error:
        print(f"  {row_name}: {side.name} failed: {error}", file=sys.stderr)
        return None
    print(f"  {row_name}: {side.name} {duration(timing.seconds)}", file=sys.stderr)
    loss = None if side.kind == "yardstick" else problem.loss(timing.answer)
    return _Measurement(timing.seconds, loss)


def _excess(loss: float | None, lowest: float, rounding: float) -> float:
    if loss is None or loss - lowest <= rounding:
        return 0.0
    return (loss - lowest) / max(lowest, rounding, sys.float_info.min)
