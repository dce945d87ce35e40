"""Centile charts: the error, the least gap and the time, with and without ``noncrossing``."""

from statistics import NormalDist
from time import perf_counter
from typing import Any

import numpy as np

import taufit as tf

from ..runner import Runner, Suite
from ..tables import duration, table

_CENTILES = [0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]
_FORMULA = "height ~ boy + s(age, by=boy, shape='increasing')"


def _height(age: Any, boy: Any, score: Any) -> Any:
    return 50 + 125 * ((age + 0.3) / 18) ** 0.6 + 0.4 * age * boy + (1 + age / 3) * score


def _line(name: str, rows: int) -> list[str]:
    rng = np.random.default_rng(0)
    age, boy = rng.uniform(0, 18, rows), rng.random(rows) < 0.5
    data = {"age": age, "boy": boy, "height": _height(age, boy, rng.normal(size=rows))}
    grid = np.tile(np.linspace(age.min(), age.max(), 1000), 2)
    new = {"age": grid, "boy": np.arange(2000) < 1000}
    scores = map(NormalDist().inv_cdf, _CENTILES)
    truth = np.transpose([_height(new["age"], new["boy"], score) for score in scores])
    line = [name]
    for noncrossing in (False, True):
        start = perf_counter()
        fit = tf.rq(_FORMULA, data, _CENTILES, noncrossing=noncrossing)
        seconds = perf_counter() - start
        curves = fit.predict(new, rearrange=False)
        gap = (np.diff(curves) / np.diff(truth)).min()
        line += [f"{np.abs(curves - truth).mean():.3f}", f"{gap:.2f}", duration(seconds)]
    return line


def _run(runner: Runner) -> str:
    sizes = {f"{rows:,} children": rows for rows in (100, 1000, 30_000, 1_000_000)}
    lines = [_line(name, rows) for name, rows in sizes.items() if runner.selects(name)]
    measures = ["error", "least gap / true gap", "time"]
    header = [f"{kind}: {one}" for kind in ("Separate", "Ordered") for one in measures]
    return table(["Data", *header], lines)


SUITE = Suite("charts", "Centile charts", _run)
