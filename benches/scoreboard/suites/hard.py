"""The test suite's hard cases, on which preprocessing must not lose badly to ``fn``."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import ROOT, ours
from ..problem import Problem
from ..row import Row
from ..runner import Runner, Suite
from ..tables import score_table


def _problem(make: Callable[[int, int], Any]) -> Problem:
    case = make(250_000, 0)
    return Problem(case.X, case.y, case.tau, case.weights, fit_intercept=False)


def _run(runner: Runner) -> str:
    sys.path.append(str(ROOT / "tests"))
    rows = (
        Row(name, partial(_problem, make), [ours.AUTO, ours.PFN], [ours.FN], target=0.5)
        for name, make in importlib.import_module("hard_cases").CASES.items()
    )
    return score_table(runner.run(rows))


SUITE = Suite("hard", "Hard cases", _run)
