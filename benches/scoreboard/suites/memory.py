"""The peak memory that a large fit adds to the process, as Linux reports it."""

import importlib
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import get_args

from .. import peak_memory
from ..mixed import mixed
from ..problem import Order, Problem, synthetic
from ..runner import Runner, Suite
from ..tables import table

_SHAPE = (10_000_000, 10)
_TARGET = 0.10
_DATA: dict[str, Callable[..., Problem]] = {"independent": synthetic, "mixed": mixed}


def _prepare(columns: str, order: Order) -> Callable[[], object]:
    fit = importlib.import_module("taufit").quantile_regression
    problem = _DATA[columns](*_SHAPE, order=order)
    return partial(fit, problem.X, problem.y, problem.tau)


def _run(runner: Runner) -> str:
    lines = []
    for columns, order in product(_DATA, get_args(Order)):
        name = f"{_SHAPE[0]:,} x {_SHAPE[1]}, {columns}, {order} order"
        if not runner.selects(name) or not peak_memory.AVAILABLE:
            continue
        size = 8 * _SHAPE[0] * (_SHAPE[1] - 1)
        added = peak_memory.added_bytes(partial(_prepare, columns, order))
        verdict = "met" if added <= _TARGET * size else "missed"
        runner.verdicts[verdict] += 1
        megabytes = [f"{size / 1e6:,.0f} MB", f"{added / 1e6:,.1f} MB"]
        lines.append([name, *megabytes, f"{added / size:.1%}", f"{_TARGET:.0%}", verdict])
    return table(["Work", "X", "Added at peak", "Share of X", "Target", "Verdict"], lines)


SUITE = Suite("memory", "Memory", _run)
