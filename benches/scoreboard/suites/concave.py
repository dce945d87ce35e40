"""SCAD, MCP and the adaptive lasso, beside the lasso: one fit, a path and cross-validation."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ..problem import Problem
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call

_Job = Callable[[str, ModuleType, Problem], Call]
# The target for a path or for cross-validation: at most this many times the lasso's time.
_SLOWDOWN = 5


def _problem(n: int, p: int) -> Problem:
    """Independent columns, of which 10 have a slope of 1."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return Problem(X, X[:, :10].sum(axis=1) + rng.standard_t(3, n))


def _fit(penalty: str, tf: ModuleType, problem: Problem) -> Call:
    return lambda: tf.quantile_regression(problem.X, problem.y, l1=0.025, penalty=penalty).coef


def _path(penalty: str, tf: ModuleType, problem: Problem) -> Call:
    return lambda: tf.lasso_path(problem.X, problem.y, penalty=penalty).coef[-1]


def _validated(penalty: str, tf: ModuleType, problem: Problem) -> Call:
    return lambda: tf.QuantileRegressorCV(penalty=penalty).fit(problem.X, problem.y).coef_


def _rows(name: str, job: _Job, n: int, p: int, target: float | None) -> list[Row[Any]]:
    def side(penalty: str) -> Side[Any]:
        return Side(penalty, in_python("taufit", partial(job, penalty)), "yardstick", is_peer=False)

    problem = partial(_problem, n, p)
    return [
        Row(f"{penalty}, {name}, {n:,} x {p:,}", problem, [side(penalty)], [side("lasso")], target)
        for penalty in ("scad", "mcp", "adaptive")
    ]


def _tables(runner: Runner) -> str:
    rows = [
        *_rows("one fit", _fit, 2_000, 500, None),
        *_rows("path", _path, 2_000, 200, 1 / _SLOWDOWN),
        *_rows("path", _path, 100, 1_000, 1 / _SLOWDOWN),
        *_rows("5-fold paths", _validated, 500, 50, 1 / _SLOWDOWN),
    ]
    return score_table(runner.run(rows))


SUITE = Suite("concave", "SCAD, MCP and the adaptive lasso", _tables)
