"""The median of 10,000,000 x 10 beside least squares and two plain reads, by threads and SIMD."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

import numpy as np

from .. import ROOT
from ..peers.least_squares import LEAST_SQUARES
from ..problem import Problem, synthetic
from ..row import EXACT_WITHIN
from ..runner import Runner, Suite
from ..tables import duration, table, times
from ..timing import Call, Timing, time_in_child

_SIZE = (10_000_000, 10)
_TARGET = 2
# Five calls at this size are too few to be steady.
_PATIENCE = 4


def _fit(problem: Problem, threads: int | None = None) -> Timing:
    fit = partial(import_module("taufit").quantile_regression, problem.X, problem.y)
    return time_in_child(lambda: lambda: fit(threads=threads).coef, _PATIENCE)


def _two_reads(problem: Problem) -> Call:
    """Take the largest entry of X and y twice on every core, which is as fast as memory is read."""
    cores = os.cpu_count() or 1
    parts = [
        part for whole in (problem.X, problem.y) for part in np.array_split(whole.ravel("K"), cores)
    ]
    pool = ThreadPoolExecutor(cores)
    return lambda: [max(pool.map(np.max, parts)) for _ in range(2)]


def _at_level(level: str) -> Timing:
    """Time the fit in a new interpreter, since the level is read once."""
    script = (
        f"from {__name__} import _SIZE, _fit, synthetic; timing = _fit(synthetic(*_SIZE));"
        "print(timing.seconds, *timing.answer.tolist())"
    )
    environment = os.environ | {"TAUFIT_SIMD": level}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    seconds, *coef = map(float, output.split())
    return Timing(seconds, np.array(coef))


def _lower_levels() -> dict[str, str]:
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return {"AVX-512 off": "avx2"} if features.get("AVX512_SKX") else {}


def _run(runner: Runner) -> str:
    if not runner.selects("headline"):
        return ""
    problem = synthetic(*_SIZE)
    by_column = Problem(np.asfortranarray(problem.X), problem.y)
    lines, fits = [], []
    for name, one in (("C order", problem), ("F order", by_column)):
        fits.append(_fit(one))
        ours, squares = fits[-1].seconds, LEAST_SQUARES.time(one).seconds
        floor = time_in_child(partial(_two_reads, one), _PATIENCE).seconds
        verdict = "met" if squares >= _TARGET * ours else "missed"
        runner.verdicts[verdict] += 1
        beside = (duration(squares), times(squares / ours), verdict, duration(floor))
        lines.append([name, duration(ours), *beside, times(ours / floor)])
    header = [
        "Layout",
        "taufit",
        "Least squares",
        "Ratio",
        f"{_TARGET}x",
        "Two reads",
        "Over those",
    ]

    settings = {"one thread": _fit(problem, 1), "two threads": _fit(problem, 2)}
    for name, level in (_lower_levels() | {"no SIMD": "none"}).items():
        settings[name] = _at_level(level)
    losses = [problem.loss(timing.answer) for timing in (*fits, *settings.values())]
    runner.verdicts["WRONG"] += not np.max(losses) <= np.min(losses) * (1 + EXACT_WITHIN)
    varied = [
        [name, duration(timing.seconds), times(timing.seconds / fits[0].seconds)]
        for name, timing in settings.items()
    ]
    return f"{table(header, lines)}\n\n{table(['Setting', 'taufit', 'Over the default'], varied)}"


SUITE = Suite("headline", "The headline", _run)
