"""How often 90% prediction intervals hold a new response, by simulation."""

from collections.abc import Callable

import numpy as np

import taufit as tf

from ..problem import Array
from ..runner import Runner, Suite
from ..tables import table

_ROWS = 1000
_NEW_ROWS = 1000
_TAILS = [0.05, 0.95]
# Forests cost far more than linear fits, so they see fewer samples.
_FOREST_SAMPLES = 10
_LINEAR_SAMPLES = 500
_Draw = Callable[[Array, np.random.Generator], Array]
# Each design's columns, which are uniform, and its response given them.
_DESIGNS: dict[str, tuple[int, _Draw]] = {
    "wave, unequal spread": (1, lambda x, rng: rng.normal(np.sin(6 * x[0]), 0.1 + x[0])),
    "plane, skewed": (5, lambda x, rng: 2 * x[0] + rng.exponential(0.5 + x[1])),
    "heavy tails": (5, lambda x, rng: 2 * x[0] + rng.standard_t(2, x.shape[1])),
    "pure noise": (10, lambda x, rng: rng.normal(0 * x[0])),
    "strong signal": (10, lambda x, rng: rng.normal(10 * np.sin(3 * x[0] * x[1]) + 10 * x[2])),
}


def _draw(name: str, rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    columns, response = _DESIGNS[name]
    x = rng.random((columns, rows))
    return x.T, response(x, rng)


def _inside(bounds: Array, y: Array) -> float:
    return float(np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1])))


def _forest(name: str, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    (X, y), (new, truth) = _draw(name, _ROWS, rng), _draw(name, _NEW_ROWS, rng)
    forest = tf.QuantileForestRegressor(_TAILS, n_jobs=1, random_state=seed).fit(X, y)
    conformal = tf.ConformalQuantileRegressor(forest, prefit=True).fit(*_draw(name, _ROWS, rng))
    plain = [_inside(forest.predict(new), truth), _inside(forest.oob_predict(), y)]
    return [*plain, conformal.coverage(new, truth)]


def _linear(name: str, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    data, new = _draw(name, 99 + 99, rng), _draw(name, _NEW_ROWS, rng)
    models = [
        tf.ConformalQuantileRegressor(symmetric=symmetric, calibration_size=99, random_state=seed)
        for symmetric in (True, False)
    ]
    return [model.fit(*data).coverage(*new) for model in models]


def _run(runner: Runner) -> str:
    lines = []
    for name in filter(runner.selects, _DESIGNS):
        forests = np.mean([_forest(name, seed) for seed in range(_FOREST_SAMPLES)], axis=0)
        linear = np.mean([_linear(name, seed) for seed in range(_LINEAR_SAMPLES)], axis=0)
        lines.append([name, *(f"{share:.1%}" for share in (*forests, *linear))])
    heads = ["Forest", "Out of bag", "Conformal forest", "Conformal linear", "The same, by tail"]
    return table(["Design", *heads], lines)


SUITE = Suite("prediction-coverage", "Coverage of 90% prediction intervals", _run)
