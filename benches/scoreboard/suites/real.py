"""The default call against R's ``pfn`` on real data."""

from functools import lru_cache, partial

from .. import ours
from ..peers import conquer, quantreg
from ..problem import Problem
from ..real_data import REAL_DATA, Design
from ..row import Row
from ..runner import Runner, Suite
from ..tables import score_table

# conquer takes hundreds of times as long as pfn on incomes in dollars.
_WITHOUT_CONQUER = {"gss_wages"}


@lru_cache(maxsize=1)
def _load(name: str) -> Design:
    return REAL_DATA[name]()


def _problem(name: str, tau: float) -> Problem:
    return Problem(*_load(name), tau)


def _run(runner: Runner) -> str:
    rows = (
        Row(
            f"{name}, tau {tau}",
            partial(_problem, name, tau),
            [ours.AUTO],
            [quantreg.PFN] if name in _WITHOUT_CONQUER else [quantreg.PFN, conquer.CONQUER],
            target=15,
        )
        for name in REAL_DATA
        for tau in (0.1, 0.5, 0.9)
    )
    return score_table(runner.run(rows))


SUITE = Suite("real", "Real data", _run)
