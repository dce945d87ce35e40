"""Bias, coverage and time of location-scale and unconditional regression, by simulation."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import NormalDist
from typing import Any

import numpy as np

from ..problem import Array
from ..runner import Runner, Suite
from ..tables import table

_SAMPLES = 300
_LEVELS = [0.1, 0.5, 0.9]
_NORMAL = np.array([NormalDist().inv_cdf(tau) for tau in _LEVELS])
# From a generator to a summary whose last coefficient is x's, and its true value at each level.
_Design = Callable[[np.random.Generator], tuple[Any, Array]]


def _panel(
    groups: int, length: int, jackknife: bool, skewed: bool, rng: np.random.Generator
) -> tuple[Any, Array]:
    unit = np.repeat(np.arange(groups), length)
    effect = rng.uniform(size=groups)[unit] * (groups > 1)
    x = effect + 2 * rng.uniform(size=len(unit))
    errors = rng.exponential(size=len(x)) - 1 if skewed else rng.normal(size=len(x))
    y = effect + x + (1 + effect + 0.5 * x) * errors
    fit = import_module("taufit").location_scale_quantile_regression(
        x, y, _LEVELS, absorb=unit if groups > 1 else None, jackknife=jackknife
    )
    return fit.summary(), 1 + 0.5 * (-np.log1p(-np.array(_LEVELS)) - 1 if skewed else _NORMAL)


def _wages(rows: int, kind: str, rng: np.random.Generator) -> tuple[Any, Array]:
    """A shift of x moves every quantile of the log wage by 0.5."""
    unit = np.arange(rows) // 5
    x = rng.normal(size=rows)
    y = 0.5 * x + 0.5 * rng.normal(size=rows) + 0.3 * rng.normal(size=rows)[unit]
    truth = np.full(len(_LEVELS), 0.5)
    if kind == "lognormal":
        y, truth = np.exp(y), truth * np.exp(np.sqrt(0.59) * _NORMAL)
    elif kind == "heaped":
        y = np.where(rng.uniform(size=rows) < 0.5, np.round(y * 4) / 4, y)
    fit = import_module("taufit").unconditional_quantile_regression(
        x, y, _LEVELS, absorb=unit if kind == "effects" else None
    )
    return fit.summary(cluster=unit), truth


_DESIGNS: dict[str, _Design] = {
    "location-scale, no effects, n = 500": partial(_panel, 1, 500, False, False),
    **{
        f"location-scale, 500 groups of {length}{', skewed' * skewed}{', jackknife' * jackknife}": (
            partial(_panel, 500, length, jackknife, skewed)
        )
        for length, skewed in ((3, False), (4, False), (5, False), (10, False), (10, True))
        for jackknife in (False, True)
    },
    **{
        f"unconditional, {kind}, n = {rows:,}": partial(_wages, rows, kind)
        for rows, kind in (
            (500, "normal"),
            (5000, "lognormal"),
            (5000, "heaped"),
            (2000, "effects"),
        )
    },
}


def _simulate(design: _Design) -> list[str]:
    rng, errors, spreads, hits = np.random.default_rng(0), [], [], []
    for _ in range(_SAMPLES):
        summary, truth = design(rng)
        errors.append(summary.coef[:, -1] - truth)
        spreads.append(summary.std_err[:, -1])
        hits.append((summary.lower[:, -1] <= truth) & (truth <= summary.upper[:, -1]))
    ratios = np.mean(spreads, axis=0) / np.std(errors, axis=0)
    columns = (np.mean(errors, axis=0), "+.3f"), (ratios, ".2f"), (np.mean(hits, axis=0), ".1%")
    return [", ".join(format(value, spec) for value in values) for values, spec in columns]


def _seconds(name: str) -> list[str]:
    rng, rows = np.random.default_rng(0), 1_000_000
    X, absorb = rng.normal(size=(rows, 5)), [np.arange(rows) // 10, np.arange(rows) % 10]
    y, function = X.sum(axis=1) + rng.normal(size=rows), getattr(import_module("taufit"), name)
    start = time.perf_counter()
    fit = function(X, y, _LEVELS, absorb=absorb)
    fitted = time.perf_counter()
    fit.summary(cluster=absorb[0])
    return [f"{fitted - start:.2f}", f"{time.perf_counter() - fitted:.2f}"]


def _run(runner: Runner) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        lines = [[name, *_simulate(one)] for name, one in _DESIGNS.items() if runner.selects(name)]
    names = "location_scale_quantile_regression", "unconditional_quantile_regression"
    times = [[name, *_seconds(name)] for name in names if runner.selects(name)]
    return "\n\n".join(
        [
            table(["Design, at tau = 0.1, 0.5, 0.9", "Bias", "Error / spread", "Coverage"], lines),
            table(["A million rows, two sets of effects", "Fit, s", "Summary, s"], times),
        ]
    )


SUITE = Suite("moments", "Location-scale and unconditional regression", _run)
