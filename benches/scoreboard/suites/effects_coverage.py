"""The bias of fixed effects in short panels, and how often the default intervals cover."""

import warnings
from statistics import NormalDist

import numpy as np

import taufit as tf

from ..runner import Runner, Suite
from ..tables import table

_ROWS, _RUNS = 2000, 400
# The rows in each group, the level, and whether the first column scales the noise.
_DESIGNS = [
    *((length, tau, False) for length, tau in [(2, 0.5), (5, 0.25), (10, 0.5), (10, 0.9)]),
    (10, 0.5, True),
    *((length, 0.9, True) for length in (5, 10, 50, 200)),
]


def _simulate(length: int, tau: float, scaled: bool) -> list[str]:
    rng, codes, runs = np.random.default_rng(0), np.arange(_ROWS) // length, []
    for _ in range(_RUNS):
        effects = rng.normal(size=_ROWS)[codes]
        X = rng.normal(size=(_ROWS, 3)) + effects[:, None]
        X[:, 0] = 1 + np.tanh(X[:, 0])
        y = effects + (1 + scaled * X[:, 0]) * rng.normal(size=_ROWS)
        fit, truth = (
            tf.quantile_regression(X, y, tau, absorb=codes),
            scaled * NormalDist().inv_cdf(tau),
        )
        summaries = fit.summary(), fit.summary(cluster=codes)
        covers = [one.lower[0] <= truth <= one.upper[0] for one in summaries]
        runs.append([fit.coef[0] - truth, summaries[0].std_err[0], *covers])
    bias, error, plain, clustered = np.mean(runs, axis=0)
    spread = np.std(runs, axis=0)[0]
    return [f"{bias:.3f}", f"{spread:.3f}", f"{error:.3f}", f"{plain:.1%}", f"{clustered:.1%}"]


def _run(runner: Runner) -> str:
    lines = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for length, tau, scaled in _DESIGNS:
            name = f"{length} rows a group, tau = {tau}" + ", scaled noise" * scaled
            if runner.selects(name):
                lines.append([name, *_simulate(length, tau, scaled)])
    return table(["Design", "Bias", "Spread", "Mean error", "Covers", "Clustered"], lines)


SUITE = Suite("effects-coverage", "Bias and coverage with fixed effects", _run)
