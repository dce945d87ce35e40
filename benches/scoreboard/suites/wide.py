"""Dense fits with many columns, against least squares, pyqreg2 and our own other methods."""

import math
import statistics
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType

from .. import ours
from ..mixed import mixed
from ..peers import pyqreg
from ..peers.least_squares import LEAST_SQUARES
from ..problem import Array, Problem
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table, table, times
from ..timing import Call

# Rows, coefficients, and how many least-squares fits one of ours may take.
_TARGETS = ((5_000, 1_500, 11), (20_000, 1_000, 6), (20_000, 500, 5))
_PEERS = [replace(pyqreg.IPM, max_cells=math.inf)]
# `auto` may take this many times as long as the best of our methods.
_AUTO_WITHIN = 1.5
# The simplex would take minutes beyond this many numbers in X.
_SIMPLEX_CELLS = 2e6
_MOST_CELLS = 4e7
_MOST_GRID_CELLS = 1.5e6


def _at_level(n: int, p: int, tau: float) -> Problem:
    return replace(mixed(n, p), tau=tau)


@dataclass(frozen=True, eq=False)
class _Grid(Problem):
    taus: list[float] = field(default_factory=list)

    def loss(self, coef: Array) -> float:
        pairs = zip(self.taus, coef.reshape(len(self.taus), -1), strict=True)
        return sum(Problem(self.X, self.y, tau).loss(one) for tau, one in pairs)


def _grid(n: int, p: int, levels: int) -> _Grid:
    return _Grid(**vars(mixed(n, p)), taus=[k / (levels + 1) for k in range(1, levels + 1)])


def _method(method: str, max_cells: float = math.inf) -> Side[_Grid]:
    def prepare(tf: ModuleType, problem: _Grid) -> Call:
        fit = tf.quantile_regression
        return lambda: fit(problem.X, problem.y, problem.taus, method=method).coef

    return Side(method, in_python("taufit", prepare), is_peer=False, max_cells=max_cells)


def _against_others(runner: Runner) -> list[str]:
    yardstick, peers = [], []
    for n, p, fits in _TARGETS:
        for tau in (0.5, 0.9):
            name, problem = f"wide, {n:,} x {p:,}, tau {tau}", partial(_at_level, n, p, tau)
            yardstick.append(Row(name, problem, [ours.AUTO], [LEAST_SQUARES], target=1 / fits))
            peers.append(Row(name, problem, [ours.AUTO], _PEERS, target=3))
    return [score_table(runner.run(rows)) for rows in (yardstick, peers)]


def _against_ourselves(runner: Runner, levels: int) -> list[str]:
    """Time `auto` and each method on a grid of shapes. Return a line that sums them up."""
    methods = [_method("br", _SIMPLEX_CELLS), _method("fn"), _method("pfn")]
    rows = (
        Row(
            f"auto, {n:,} x {p:,}, levels: {levels}",
            partial(_grid, n, p, levels),
            [_method("auto")],
            methods,
            target=1 / _AUTO_WITHIN,
        )
        for p in (16, 40, 64, 128, 256, 1_024, 4_096)
        for n in sorted({p + 16, 2 * p, 8 * p, 32 * p, 256 * p})
        if n * p <= (_MOST_CELLS if levels == 1 else _MOST_GRID_CELLS)
    )
    scores = runner.run(rows)
    over_best = {score.row.name: 1 / score.ratio for score in scores if score.ratio}
    if not over_best:
        return []
    worst = max(over_best, key=over_best.__getitem__)
    met = sum(score.verdict == "met" for score in scores)
    median = times(statistics.median(over_best.values()))
    return [str(levels), median, f"{times(over_best[worst])} ({worst})", f"{met} of {len(scores)}"]


def _run(runner: Runner) -> str:
    tables = _against_others(runner)
    header = ["Levels", "Median over the best method", "Worst", f"Shapes within {_AUTO_WITHIN}x"]
    lines = [line for levels in (1, 9, 99) if (line := _against_ourselves(runner, levels))]
    return "\n\n".join(filter(None, [*tables, table(header, lines)]))


SUITE = Suite("wide", "Many columns", _run)
