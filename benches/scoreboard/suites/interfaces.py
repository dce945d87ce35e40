"""What each way of calling taufit costs, beside the function on float64 arrays."""

import importlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from .. import ours
from ..problem import Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call


def _problem(n: int, p: int, weighted: bool = False) -> Problem:
    """Draw values that float32 holds exactly, so that every interface has the same optimum."""
    problem = synthetic(n, p)
    X, y = (values.astype(np.float32).astype(float) for values in (problem.X, problem.y))
    weights = np.random.default_rng(1).uniform(0.5, 2, n) if weighted else None
    return Problem(X, y, weights=weights)


def _frame(library: str, problem: Problem) -> tuple[Any, Any]:
    module = importlib.import_module(library)
    columns = {f"x{index}": column.copy() for index, column in enumerate(problem.X.T)}
    return module.DataFrame(columns), module.Series(problem.y)


def _float32(problem: Problem) -> tuple[Any, Any]:
    return problem.X.astype(np.float32), problem.y.astype(np.float32)


def _prepare_formula(tf: ModuleType, problem: Problem) -> Call:
    frame, y = _frame("pandas", problem)
    formula, data = "y ~ " + " + ".join(frame.columns), frame.assign(y=y)
    return lambda: tf.rq(formula, data, problem.tau).coef


_INTERFACES = {
    "estimator": ours.ESTIMATOR,
    "pandas": ours.function("pandas", convert=partial(_frame, "pandas")),
    "polars": ours.function("polars", convert=partial(_frame, "polars")),
    "formula": Side("formula", in_python("taufit", _prepare_formula), is_peer=False),
    "float32": ours.function("float32", convert=_float32),
}
_FUNCTION = replace(ours.AUTO, name="function")
_UNWEIGHTED = replace(
    _FUNCTION, time=lambda problem: ours.AUTO.time(replace(problem, weights=None)), kind="yardstick"
)


def _rows(n: int, p: int) -> Iterator[Row[Problem]]:
    for name, side in _INTERFACES.items():
        interface = replace(side, name="this interface")
        yield Row(f"{n:,} x {p}, {name}", partial(_problem, n, p), [interface], [_FUNCTION])
    weighted = replace(ours.AUTO, name="this interface")
    yield Row(f"{n:,} x {p}, weights", partial(_problem, n, p, True), [weighted], [_UNWEIGHTED])


def _run(runner: Runner) -> str:
    return score_table(runner.run([*_rows(1_000, 5), *_rows(1_000_000, 10)]))


SUITE = Suite("interfaces", "Interfaces", _run)
