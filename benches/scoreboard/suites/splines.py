"""Total-variation splines: time against R's rqss, and how well the default penalty does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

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

_R_CONSTRAINTS = {None: "N", "increasing": "I", "concave": "C"}
# With 100,000 distinct x, rqss runs past the time limit.
_R_KNOTS = 10_000


@dataclass(frozen=True, eq=False)
class _Smoothing(Problem):
    """An answer is the curve's values at the distinct x."""

    penalty: float | None = None
    constraint: str | None = None

    def loss(self, coef: Array) -> float:
        knots, at = np.unique(self.X[:, 0], return_inverse=True)
        residuals = self.y - coef[at]
        variation = np.abs(np.diff(np.diff(coef) / np.diff(knots))).sum()
        loss = residuals @ (self.tau - (residuals < 0))
        return float(loss + (self.penalty or 0.0) / 2 * variation)


def _problem(n: int, distinct: int, penalty: float | None, shape: str | None) -> _Smoothing:
    rng = np.random.default_rng(0)
    x = (rng.permutation(n) % distinct) / distinct
    y = np.sin(6 * x) + 5 * x + 0.5 * rng.standard_normal(n)
    return _Smoothing(x[:, None], y, penalty=penalty, constraint=shape)


def _prepare(module: ModuleType, problem: _Smoothing) -> Call:
    options = {"penalty": problem.penalty, "shape": problem.constraint}
    knots = np.unique(problem.X)
    return lambda: module.quantile_spline(problem.X, problem.y, **options).predict(knots)


def _row(n: int, distinct: int, penalty: float | None, shape: str | None = None) -> Row[Any]:
    call = (
        f"{{b <- rqss(y ~ qss(x, lambda = {penalty}, constraint = '{_R_CONSTRAINTS[shape]}'),"
        " tau = tau, data = data.frame(x = X[, 2], y = y))$coef; b[1] + c(0, b[-1])}"
    )
    ours: Side[Any] = Side("taufit", in_python("taufit", _prepare), is_peer=False)
    rivals = [Side("R rqss", in_r("quantreg", call))] * (distinct <= _R_KNOTS and penalty == 1)
    words = [f"{n:,} rows", f"{distinct:,} x" * (distinct < n), shape]
    name = ", ".join(filter(None, [*words, f"penalty {penalty or 'chosen'}"]))
    target = 5 if rivals and n == 10**5 else None
    return Row(name, partial(_problem, n, distinct, penalty, shape), [ours], rivals, target)


_ROWS = [
    _row(1_000, 1_000, 1),
    _row(10**5, 1_000, 1),
    *(_row(10**5, _R_KNOTS, 1, shape) for shape in _R_CONSTRAINTS),
    *(_row(10**5, 10**5, penalty) for penalty in (1, 1e-3, 1e-6)),
    _row(10**6, 10**6, 1),
    *(_row(n, n, None) for n in (1_000, 10**5, 10**6)),
]

SUITE = Suite("splines", "Splines", lambda runner: score_table(runner.run(_ROWS)))

_Function = Callable[[Array], Array]
# The centre and the spread of y at each x, and the distribution of its noise.
_MODELS: dict[str, tuple[_Function, _Function, Any]] = {
    "wave": (lambda x: np.sin(6 * x), lambda x: 0.3 + 0 * x, stats.norm()),
    "growth": (lambda x: 3 * np.sqrt(x), lambda x: 0.1 + 0.4 * x, stats.gamma(4, scale=0.5)),
    "peak": (lambda x: 2 * np.exp(-200 * (x - 0.5) ** 2), lambda x: 0.2 + 0 * x, stats.t(3)),
}
# Rows, and samples of that size.
_SAMPLES = {50: 40, 500: 20, 5_000: 8, 50_000: 2, 1_000_000: 1}
_FACTORS = 2.0 ** np.arange(-4, 5)


def _errors(model: str, tau: float, n: int, seed: int) -> Array:
    """Return the mean absolute error of the default fit, and of the best penalty near its own."""
    centre, spread, noise = _MODELS[model]
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    y = centre(x) + spread(x) * noise.rvs(n, random_state=rng)
    truth = centre(x) + spread(x) * noise.ppf(tau)
    penalties = tf.quantile_spline(x, y, tau).penalty * _FACTORS
    fits = tf.quantile_spline(x, y, [tau] * len(penalties), penalty=penalties)
    errors = np.abs(fits.predict(x, rearrange=False) - truth[:, None]).mean(axis=0)
    return np.array([errors[len(errors) // 2], errors.min()])


def _accuracy(_: object) -> str:
    lines = []
    for model in _MODELS:
        for tau in (0.5, 0.95):
            cells = []
            for n, samples in _SAMPLES.items():
                ours, best = np.mean([_errors(model, tau, n, k) for k in range(samples)], axis=0)
                cells.append(f"{ours:.3f} ({ours / best:.2f})")
            lines.append([f"{model}, tau = {tau}", *cells])
    return table(["Curve", *(f"{n:,} rows" for n in _SAMPLES)], lines)


ACCURACY = Suite("spline-accuracy", "The default penalty of splines", _accuracy)
