"""Time against the number of rows."""

from functools import partial
from itertools import pairwise

from .. import ours
from ..peers import conquer, pinball, pyqreg, quantreg, statsmodels
from ..peers.least_squares import LEAST_SQUARES
from ..plot import plot_times
from ..problem import synthetic
from ..row import Row, Score
from ..runner import Runner, Suite
from ..tables import table

_COLUMNS = 10
_SIZES = {f"{10**power:,} x {_COLUMNS}": 10**power for power in range(2, 8)}
_RIVALS = (
    LEAST_SQUARES,
    quantreg.BR,
    quantreg.FN,
    quantreg.PFN,
    pinball.PFN,
    pyqreg.IPM,
    statsmodels.IRLS,
    conquer.CONQUER,
)
_MAX_GROWTH = 12
_PLOT = "time-against-n.svg"


def _growth_table(runner: Runner, scores: dict[int, Score]) -> str:
    seconds = {
        n: score.results[ours.AUTO.name].seconds for n, score in scores.items() if not score.wrong
    }
    lines = []
    for small, large in pairwise(_SIZES.values()):
        if small in seconds and large in seconds:
            growth = seconds[large] / seconds[small]
            verdict = "met" if growth <= _MAX_GROWTH else "missed"
            runner.verdicts[verdict] += 1
            lines.append([f"{small:,} to {large:,}", f"{growth:.1f}x", f"{_MAX_GROWTH}x", verdict])
    return table(["Rows", "Growth in taufit's time", "At most", "Verdict"], lines)


def _run(runner: Runner) -> str:
    rows = (
        Row(name, partial(synthetic, n, _COLUMNS), [ours.AUTO], _RIVALS)
        for name, n in _SIZES.items()
    )
    scores = {_SIZES[score.row.name]: score for score in runner.run(rows)}
    if runner.plot_folder is not None:
        plot_times(scores, f"Median regression with {_COLUMNS} columns", runner.plot_folder / _PLOT)
    return _growth_table(runner, scores)


SUITE = Suite("scaling", "Time against n", _run)
