"""Nonlinear models: time against R's nlrq, and the coverage of the default intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy import stats  # type: ignore[import-untyped]

import taufit as tf

from ..peers.r import in_r
from ..problem import Array, Problem
from ..row import Row
from ..runner import Suite
from ..side import Side, in_python
from ..tables import score_table, table
from ..timing import Call


class _Curve(NamedTuple):
    """A function in Python and in R. Its parameters are a, b, c and d."""

    f: Callable[..., Any]
    in_r: str
    truth: list[float]
    start: list[float]
    # The standard deviation of the noise, at x = 0. It doubles by the end of x.
    noise: float


_CURVES = {
    "Michaelis-Menten": _Curve(
        lambda x, a, b: a * x / (b + x), "a * x / (b + x)", [200, 1], [150, 2], 8
    ),
    "logistic": _Curve(
        lambda x, a, b, c: a / (1 + np.exp((b - x) / c)),
        "a / (1 + exp((b - x) / c))",
        [10, 4, 1],
        [8, 5, 2],
        0.4,
    ),
    "bi-exponential": _Curve(
        lambda x, a, b, c, d: a * np.exp(-b * x) + c * np.exp(-d * x),
        "a * exp(-b * x) + c * exp(-d * x)",
        [6, 1.5, 3, 0.15],
        [5, 2, 2, 0.1],
        0.1,
    ),
}
_END = 10
_SAMPLES = 400


@dataclass(frozen=True, eq=False)
class _Nonlinear(Problem):
    curve: _Curve = _CURVES["logistic"]

    def loss(self, coef: Array) -> float:
        residuals = self.y - self.curve.f(self.X[:, 0], *coef)
        return float(residuals @ (self.tau - (residuals < 0)))


def _problem(curve: _Curve, n: int, tau: float = 0.5, seed: int = 0) -> _Nonlinear:
    """Draw rows whose quantile at ``tau`` is the curve."""
    rng = np.random.default_rng(seed)
    x = _END * rng.random(n)
    noise = curve.noise * (1 + x / _END) * (rng.standard_normal(n) - stats.norm.ppf(tau))
    return _Nonlinear(x[:, None], curve.f(x, *curve.truth) + noise, tau, curve=curve)


def _prepare(module: ModuleType, problem: _Nonlinear) -> Call:
    arguments = problem.curve.f, problem.X[:, 0], problem.y, problem.tau
    return lambda: module.nonlinear_quantile_regression(*arguments, start=problem.curve.start).coef


def _row(name: str, n: int) -> Row[Any]:
    curve = _CURVES[name]
    start = ", ".join(f"{key} = {value}" for key, value in zip("abcd", curve.start, strict=False))
    call = f"coef(nlrq(y ~ {curve.in_r}, data.frame(x = X[, 2], y = y), list({start}), tau))"
    ours: Side[Any] = Side("taufit", in_python("taufit", _prepare), is_peer=False)
    rivals = [Side("R nlrq", in_r("quantreg", call))]
    return Row(f"{name}, {n:,} rows", partial(_problem, curve, n), [ours], rivals)


_ROWS = [
    *(_row("Michaelis-Menten", n) for n in (12, 1_000, 10**5)),
    *(_row("logistic", n) for n in (100, 10**4, 10**5, 10**6)),
    *(_row("bi-exponential", n) for n in (100, 10**4)),
]

SUITE = Suite("nonlinear", "Nonlinear models", lambda runner: score_table(runner.run(_ROWS)))


def _least_coverage(curve: _Curve, n: int, tau: float) -> float:
    """Return the share of the 95% intervals that hold the truth, for the worst parameter."""
    covered = []
    for seed in range(_SAMPLES):
        rows = _problem(curve, n, tau, seed)
        fit = tf.nonlinear_quantile_regression(curve.f, rows.X, rows.y, tau, start=curve.start)
        summary = fit.summary()
        covered.append((summary.lower <= curve.truth) & (curve.truth <= summary.upper))
    return float(np.mean(covered, axis=0).min())


def _coverage(_: object) -> str:
    cases = [(100, 0.5), (500, 0.5), (500, 0.9)]
    lines = [
        [name, *(f"{_least_coverage(curve, *case):.1%}" for case in cases)]
        for name, curve in _CURVES.items()
    ]
    return table(["Curve", *(f"{n:,} rows, tau = {tau}" for n, tau in cases)], lines)


COVERAGE = Suite("nonlinear-coverage", "Coverage in nonlinear models", _coverage)
