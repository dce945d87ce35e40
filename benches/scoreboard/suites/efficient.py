"""The variance that density weights save, and the coverage of their intervals, by simulation."""

import warnings
from collections.abc import Callable
from importlib import import_module
from statistics import NormalDist

import numpy as np

from ..problem import Array
from ..runner import Runner, Suite
from ..tables import table

_SAMPLES = 1000
# Each design's rows, columns, level, and spread as a function of the first column.
_Design = tuple[int, int, float, Callable[[Array], Array]]
_DESIGNS: dict[str, _Design] = {
    "equal spread, n = 100": (100, 2, 0.5, np.ones_like),
    "equal spread, n = 200, 10 columns": (200, 10, 0.5, np.ones_like),
    "equal spread": (1000, 2, 0.5, np.ones_like),
    "spread 1 + x": (1000, 2, 0.5, lambda x: 1 + x),
    "spread 0.1 + x, n = 200": (200, 2, 0.5, lambda x: 0.1 + x),
    "spread 0.1 + x": (1000, 2, 0.5, lambda x: 0.1 + x),
    "spread 0.1 + x, tau = 0.9": (1000, 2, 0.9, lambda x: 0.1 + x),
    "spread 0.1 + x^2": (1000, 2, 0.5, lambda x: 0.1 + x**2),
    "spread 0.2 + 1 / (1 + x)": (1000, 2, 0.5, lambda x: 0.2 + 1 / (1 + x)),
}


def _simulate(design: _Design) -> list[str]:
    rows, columns, tau, spread_at = design
    tf, rng = import_module("taufit"), np.random.default_rng(0)
    errors, hits = np.empty((3, _SAMPLES, columns + 1)), []
    for sample in range(_SAMPLES):
        X = rng.normal(size=(rows, columns))
        X[:, 0] = np.exp(X[:, 0])
        spread = spread_at(X[:, 0])
        y = 1 + X.sum(axis=1) + spread * (rng.normal(size=rows) - NormalDist().inv_cdf(tau))
        fit = tf.efficient_quantile_regression(X, y, tau)
        others = (tf.quantile_regression(X, y, tau, weights=w) for w in (None, 1 / spread))
        errors[:, sample] = [one.coef - 1 for one in (fit, *others)]
        summary = fit.summary()
        hits.append((summary.lower <= 1) & (summary.upper >= 1))
    ours, plain, best = np.mean(errors**2, axis=1)
    bias = np.abs(errors[0].mean(axis=0) / errors[0].std(axis=0)).max()
    ratios = (f"{np.mean(squares / plain):.2f}" for squares in (ours, best))
    return [*ratios, f"{bias:.2f}", f"{np.mean(hits):.1%}"]


def _run(runner: Runner) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        lines = [[name, *_simulate(one)] for name, one in _DESIGNS.items() if runner.selects(name)]
    return table(["Design", "Squared error", "with the true spread", "Bias", "Coverage"], lines)


SUITE = Suite("efficient", "Efficient weights", _run)
