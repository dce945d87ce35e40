"""Censored quantile regression: time against R's crq, and bias and coverage by simulation."""

import warnings
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from types import ModuleType
from typing import Any

import numpy as np

import taufit as tf

from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Kind, Side, in_python
from ..tables import score_table, table
from ..timing import Call

_FOR_LIMITS = ("powell", "three-step")
_IN_R = {"portnoy": "Portnoy", "peng-huang": "PengHuang"}
# R's crq always walks its whole grid, so the levels asked of taufit span that too.
_DECILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98]


@dataclass(frozen=True, eq=False)
class _Censored(Problem):
    """The last column of X says which rows are events. An answer is judged by its time alone."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[1]

    def design(self, order: Any = None) -> Array:
        return np.asfortranarray(self.X)

    def loss(self, coef: Array) -> float:
        return float(np.isfinite(coef).all() or np.nan)


def _problem(n: int, method: str) -> _Censored:
    drawn = synthetic(n, 6)
    end = drawn.X.sum(axis=1) + np.random.default_rng(1).normal(2, 4, n)
    end = np.full(n, 1.5) if method in _FOR_LIMITS else end
    return _Censored(np.column_stack([drawn.X, drawn.y <= end]), np.minimum(drawn.y, end))


def _prepare(method: str, module: ModuleType, problem: _Censored) -> Call:
    X, y = np.ascontiguousarray(problem.X[:, :-1]), problem.y
    options = {"upper": 1.5} if method in _FOR_LIMITS else {"event": problem.X[:, -1] == 1}
    fit, tau = module.censored_quantile_regression, _DECILES if method in _IN_R else 0.5
    return lambda: fit(X, y, tau, method=method, **options).coef


def _row(n: int, method: str) -> Row[Any]:
    ours: Side[Any] = Side("taufit", in_python("taufit", partial(_prepare, method)), is_peer=False)
    rivals: list[Side[Any]] = []
    if method in _IN_R and n <= 5_000:
        call = f"coef(crq(survival::Surv(y, X[, 6]) ~ X[, -6], method = '{_IN_R[method]}'), 0.5)"
        kind: Kind = "yardstick"
        rivals = [Side("R crq", in_r("quantreg", call, setup="loadNamespace('survival')"), kind)]
    problem = partial(_problem, n, method)
    return Row(f"{method}, {n:,} x 6", problem, [ours], rivals, 10 if rivals else None)


_ROWS = [
    *(_row(n, method) for method in (*_IN_R, *_FOR_LIMITS) for n in (5_000, 10**6)),
    *(_row(n, "wang-wang") for n in (5_000, 50_000)),
]

SUITE = Suite("censored", "Censored fits", lambda runner: score_table(runner.run(_ROWS)))

_SIMULATED_ROWS, _SAMPLES, _DRAWS = 500, 200, 40
_LEVELS = np.array([0.25, 0.5])


def _simulated(method: str, seed: int) -> Array:
    """Return the slope's error, its standard error, whether it is covered, and the naive error."""
    rng = np.random.default_rng(seed)
    x, group = rng.uniform(0, 3, _SIMULATED_ROWS), rng.integers(2, size=_SIMULATED_ROWS)
    latent = 1 + x - group + (0.5 + 0.2 * x) * rng.normal(size=len(x))
    end = 2.5 if method in _FOR_LIMITS else 2 + 0.5 * x + 1.5 * rng.normal(size=len(x))
    options: dict[str, Any] = {"upper": end} if method in _FOR_LIMITS else {"event": latent <= end}
    X, y = np.column_stack([x, group]), np.minimum(latent, end)
    fit = tf.censored_quantile_regression(X, y, _LEVELS, method=method, **options)
    summary = fit.summary(draws=_DRAWS, seed=seed)
    truth = 1 + 0.2 * np.array([NormalDist().inv_cdf(tau) for tau in _LEVELS])
    covered = (summary.lower[:, 1] <= truth) & (truth <= summary.upper[:, 1])
    naive = tf.quantile_regression(X, y, _LEVELS).coef[:, 1]
    return np.array([fit.coef[:, 1] - truth, summary.std_err[:, 1], covered, naive - truth])


def _coverage(runner: Runner) -> str:
    lines = []
    for method in filter(runner.selects, (*_FOR_LIMITS, *_IN_R, "wang-wang")):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            found = np.array([_simulated(method, seed) for seed in range(_SAMPLES)])
        for tau, (error, std_err, covered, naive) in zip(_LEVELS, found.T, strict=True):
            biases = (f"{values.mean():+.3f}" for values in (naive, error))
            spreads = (f"{value:.3f}" for value in (error.std(ddof=1), std_err.mean()))
            lines.append([f"{method}, tau = {tau}", *biases, *spreads, f"{covered.mean():.1%}"])
    header = ["Method", "Bias if ignored", "Bias", "Spread", "Standard error", "Coverage"]
    return table(header, lines)


COVERAGE = Suite("censored-coverage", "Bias and coverage of censored fits", _coverage)
