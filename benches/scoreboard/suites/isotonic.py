"""Isotonic regression along a line: rows in order, unsorted x, the median, and memory."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from types import ModuleType
from typing import Any

import numpy as np

from .. import peak_memory
from ..line import SHAPES, Line, in_order, scores
from ..peers import isotonic as peers
from ..real_data import late_flights
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table, table
from ..timing import Call

_SCORES = 10_000_000
_MEMORY_ROWS = 100_000_000
_TARGET_BYTES_A_ROW = 16


def _prepare_values(tf: ModuleType, line: Line) -> Call:
    fit, y, weights = tf.isotonic_regression, line.y, line.weights
    loss = "squared" if line.power == 2 else "absolute"
    return lambda: fit(y, weights=weights, loss=loss)


def _prepare_fit(tf: ModuleType, line: Line) -> Call:
    def call() -> Any:
        curve = tf.isotonic_curve(line.x, line.y)
        return curve.x, curve.y

    return call


def _prepare_predict(tf: ModuleType, line: Line) -> Call:
    return partial(tf.isotonic_curve(line.x, line.y), line.x)


def _ours(name: str, prepare: Callable[[ModuleType, Line], Call]) -> Side[Line]:
    return Side(name, in_python("taufit", prepare), is_peer=False)


_VALUES = [_ours("taufit", _prepare_values)]
_FIT = [_ours("taufit curve", _prepare_fit), _ours("taufit estimator", peers.prepare_fit)]
_PREDICT = [
    _ours("taufit curve", _prepare_predict),
    _ours("taufit estimator", peers.prepare_predict),
]


def _rows_in_order() -> Iterator[Row[Line]]:
    for shape in SHAPES:
        for n in (10**power for power in (range(2, 8) if shape == "noisy" else (2, 4, 6))):
            target = 5 if shape == "noisy" and n >= 1_000_000 else 1
            problem = partial(in_order, n, shape)
            yield Row(f"{shape}, {n:,}", problem, _VALUES, [peers.SCIPY], target)


def _flights() -> Line:
    delay, late = late_flights()
    return Line(late, delay)


def _unsorted_rows() -> Iterator[Row[Line]]:
    draw = lru_cache(maxsize=1)(scores)
    for kind in ("uniform", "skewed"):
        name, problem = f"{kind} scores, {_SCORES:,}", partial(draw, _SCORES, kind == "skewed")
        yield Row(f"fit, {name}", problem, _FIT, [peers.SKLEARN_FIT], 10)
        yield Row(f"predict, {name}", problem, _PREDICT, [peers.SKLEARN_PREDICT], 10)
    yield Row("fit, flights", _flights, _FIT, [peers.SKLEARN_FIT])
    yield Row("predict, flights", _flights, _PREDICT, [peers.SKLEARN_PREDICT])


def _median_row() -> Row[Line]:
    problem = replace(in_order(10_000, "noisy"), power=1)
    return Row("median, 10,000", lambda: problem, _VALUES, [peers.MODEL_DIAGNOSTICS], 200)


def _prepare_large_fit() -> Callable[[], object]:
    rng = np.random.default_rng(0)
    x = rng.random(_MEMORY_ROWS, np.float32)
    labels = rng.random(_MEMORY_ROWS, np.float32) < x
    return partial(importlib.import_module("taufit").isotonic_curve, x, labels)


def _memory_table(runner: Runner) -> str:
    name = f"memory, {_MEMORY_ROWS:,} float32 scores"
    if not (runner.selects(name) and peak_memory.AVAILABLE):
        return ""
    added = peak_memory.added_bytes(_prepare_large_fit)
    verdict = "met" if added <= _TARGET_BYTES_A_ROW * _MEMORY_ROWS else "missed"
    runner.verdicts[verdict] += 1
    sizes = [f"{added / 1e6:,.0f} MB", f"{added / _MEMORY_ROWS:.1f}", str(_TARGET_BYTES_A_ROW)]
    header = ["Work", "Added at peak", "Bytes a row", "Target", "Verdict"]
    return table(header, [[name, *sizes, verdict]])


def _run(runner: Runner) -> str:
    parts = (_rows_in_order(), _unsorted_rows(), [_median_row()])
    tables = [*(score_table(runner.run(rows)) for rows in parts), _memory_table(runner)]
    return "\n\n".join(filter(None, tables))


SUITE = Suite("isotonic", "Isotonic regression along a line", _run)
