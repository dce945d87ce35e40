"""Non-crossing levels beside the plain grid, as the number of levels grows."""

from functools import partial
from types import ModuleType

import numpy as np

from ..problem import Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call


def _row(count: int, rows: int, columns: int, target: float | None = None) -> Row[Problem]:
    def prepare(joint: bool, tf: ModuleType, problem: Problem) -> Call:
        levels = np.arange(1, count + 1) / (count + 1)
        return lambda: tf.quantile_regression(problem.X, problem.y, levels, noncrossing=joint).coef

    ours, plain = (
        Side(name, in_python("taufit", partial(prepare, joint)), "yardstick", is_peer=False)
        for name, joint in (("non-crossing", True), ("plain grid", False))
    )
    name = f"{count} levels, {rows:,} x {columns}"
    return Row(name, partial(synthetic, rows, columns, "binary"), [ours], [plain], target)


def _run(runner: Runner) -> str:
    rows = [
        _row(99, 20_000, 20, target=1 / 20),
        *(_row(count, 17_000, 41) for count in (19, 39, 78)),
        *(_row(count, 2_000, 8) for count in (50, 150, 450, 1_350)),
    ]
    return score_table(runner.run(rows))


SUITE = Suite("noncrossing", "Non-crossing levels", _run)
