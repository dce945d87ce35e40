"""The Gibbs sampler against the same one in NumPy, and the coverage of posterior intervals."""

import warnings
from functools import partial
from importlib import import_module
from statistics import NormalDist
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..peers.gibbs import gibbs
from ..problem import Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table, table
from ..timing import Call

_CHAINS, _SCALE = 4, 0.5


def _prepare_ours(steps: int, threads: int | None, tf: ModuleType, problem: Problem) -> Call:
    warnings.simplefilter("ignore", tf.ConvergenceWarning)
    lengths = {"chains": _CHAINS, "draws": steps // 2, "warmup": 0, "thin": 2}
    fit = partial(tf.bayesian_quantile_regression, problem.X, problem.y, problem.tau, **lengths)
    return lambda: fit(scale=_SCALE, seed=0, threads=threads).coef


def _prepare_numpy(steps: int, _: ModuleType, problem: Problem) -> Call:
    chain = partial(gibbs, problem.X, problem.y, problem.tau, _SCALE, steps)
    return lambda: np.mean([chain(seed) for seed in range(_CHAINS)], axis=(0, 1))


def _row(n: int, p: int, steps: int, threads: int | None, target: float | None) -> Row[Problem]:
    name = f"{n:,} x {p}, {_CHAINS} chains of {steps:,} steps" + ", one thread" * (threads == 1)
    ours = in_python("taufit", partial(_prepare_ours, steps, threads))
    numpy = in_python("numpy", partial(_prepare_numpy, steps))
    sides = [Side("taufit", ours, "yardstick", is_peer=False)], [Side("NumPy", numpy, "yardstick")]
    return Row(name, partial(synthetic, n, p), *sides, target)


def _time(runner: Runner) -> str:
    rows = [
        _row(1_000, 5, 2_000, None, 10),
        _row(1_000, 5, 2_000, 1, None),
        _row(100_000, 10, 50, None, 3),
        _row(100_000, 10, 50, 1, None),
    ]
    return score_table(runner.run(rows))


class _Design(NamedTuple):
    """``y = x'b + (1 + growth x1) e``, for an intercept, a log-normal and a normal column."""

    rows: int = 500
    tau: float = 0.5
    growth: float = 0.0
    cauchy: bool = False
    # If there is a prior, the true coefficients are drawn from it.
    prior_sd: float | None = None
    weighted: bool = False


_SAMPLES, _EMPIRICAL_SAMPLES = 300, 100
_DESIGNS = {
    "equal spread, n = 100": _Design(100),
    "equal spread": _Design(),
    "unequal spread": _Design(growth=2),
    "unequal spread, tau = 0.05": _Design(tau=0.05, growth=2),
    "Cauchy errors, tau = 0.75": _Design(tau=0.75, cauchy=True),
    "unequal spread, sampling weights": _Design(growth=2, weighted=True),
    "unequal spread, prior sd 0.2": _Design(growth=2, prior_sd=0.2),
}


def _simulate(design: _Design, empirical: bool) -> list[str]:
    """Return the largest bias in standard deviations and the coverage; for Laplace, also raw."""
    tf, rng, (rows, tau, growth, *_) = import_module("taufit"), np.random.default_rng(0), design
    shift = np.tan(np.pi * (tau - 0.5)) if design.cauchy else NormalDist().inv_cdf(tau)
    options: dict[str, Any] = {"chains": 2, "draws": 250, "warmup": 30, "threads": 1}
    options |= {"likelihood": "empirical", "thin": 4} if empirical else {}
    errors, hits, raw_hits = [], [], []
    for seed in range(_EMPIRICAL_SAMPLES if empirical else _SAMPLES):
        X = np.column_stack([rng.lognormal(0, 0.5, rows), rng.normal(size=rows)])
        truth = np.ones(3) if design.prior_sd is None else rng.normal(0, design.prior_sd, 3)
        noise = rng.standard_cauchy(rows) if design.cauchy else rng.normal(size=rows)
        y = truth[0] + X @ truth[1:] + (1 + growth * X[:, 0]) * (noise - shift)
        weights = rng.exponential(size=rows) if design.weighted else None
        fit = tf.bayesian_quantile_regression(
            X, y, tau, weights=weights, prior_sd=design.prior_sd, seed=seed, **options
        )
        summary, raw = fit.summary(), np.quantile(fit.raw_draws, [0.025, 0.975], axis=(0, 1))
        errors.append(fit.coef - truth)
        hits.append((summary.lower <= truth) & (truth <= summary.upper))
        raw_hits.append((raw[0] <= truth) & (truth <= raw[1]))
    bias = np.abs(np.mean(errors, axis=0) / np.std(errors, axis=0)).max()
    return [f"{bias:.2f}", f"{np.mean(hits):.1%}", *[f"{np.mean(raw_hits):.1%}"] * (not empirical)]


def _cover(runner: Runner) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        lines = [
            [name, *_simulate(design, False), *_simulate(design, True)]
            for name, design in _DESIGNS.items()
            if runner.selects(name)
        ]
    header = ["Laplace: bias", "coverage", "unadjusted", "Empirical: bias", "coverage"]
    return table(["Design", *header], lines)


SUITE = Suite("gibbs", "The Gibbs sampler", _time)
COVERAGE = Suite("bayesian-coverage", "Coverage of posterior intervals", _cover)
