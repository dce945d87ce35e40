"""Seeded random data sets of many shapes and kinds, for the search for cliffs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..problem import Array
from ..real_data import REAL_DATA
from .sample import Sample

# Rows, columns and the rows for each label are drawn evenly in the logarithm, within these limits.
_ROWS, _COLUMNS, _LABEL_ROWS = (2_000, 30_000), (3, 30), (3, 300)
_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.5, 0.5, 0.75, 0.9, 0.99)

Rng = np.random.Generator

_KINDS_OF_X: dict[str, Callable[[Rng, Array], Array]] = {
    "normal": lambda rng, X: X,
    "correlated": lambda rng, X: 0.1 * X + rng.standard_normal((len(X), 1)),
    "skewed": lambda rng, X: np.exp(1.5 * X),
    "whole": lambda rng, X: X.round(),
    "rare dummies": lambda rng, X: np.c_[X[:, 0], X[:, 1:] > np.linspace(0, 2.5, X.shape[1] - 1)],
    "repeated": lambda rng, X: X[rng.integers(3 * X.shape[1], size=len(X))],
    "trend": lambda rng, X: np.c_[np.linspace(0, 5, len(X)), X[:, 1:]],
}
# From the signal and normal noise, each of about unit size.
_KINDS_OF_Y: dict[str, Callable[[Rng, Array, Array], Array]] = {
    "normal": lambda rng, signal, noise: signal + noise,
    "Cauchy": lambda rng, signal, noise: signal + noise / rng.standard_normal(len(noise)),
    "fanning": lambda rng, signal, noise: signal + noise * np.exp(signal.clip(-3, 3)),
    "five values": lambda rng, signal, noise: (signal + noise).round().clip(-2, 2),
    "mostly zero": lambda rng, signal, noise: np.maximum(signal + noise - 0.7, 0),
    "no signal": lambda rng, signal, noise: noise,
    "no noise": lambda rng, signal, noise: signal + 1e-6 * noise,
}
_KINDS_OF_WEIGHTS: dict[str, Callable[[Rng, int], Array | None]] = {
    "no": lambda rng, rows: None,
    "uneven": lambda rng, rows: rng.lognormal(0, 2, rows),
    "count": lambda rng, rows: rng.poisson(1, rows).astype(float),
}


@dataclass(frozen=True)
class Case:
    """A data set, and the words that describe it."""

    name: str
    data: Sample


def draw_case(seed: int) -> Case:
    """Return the case with this number. Every third is a sample of a real data set."""
    rng = np.random.default_rng(seed)
    rows, columns, label_rows = (
        round(np.exp(rng.uniform(*np.log(limits)))) for limits in (_ROWS, _COLUMNS, _LABEL_ROWS)
    )
    if seed % 3 == 2:
        kind = list(REAL_DATA)[seed // 3 % len(REAL_DATA)]
        X, y = REAL_DATA[kind]()
        chosen = np.sort(rng.permutation(len(y))[:rows])
        X, y = X[chosen, : _COLUMNS[1]], y[chosen]
    else:
        of_x, of_y = rng.choice(list(_KINDS_OF_X)), rng.choice(list(_KINDS_OF_Y))
        X = _KINDS_OF_X[of_x](rng, rng.standard_normal((rows, columns)))
        signal = X @ rng.standard_normal(columns)
        signal = (signal - signal.mean()) / signal.std()
        kind = f"{of_x} X, {of_y} y"
        y = _KINDS_OF_Y[of_y](rng, signal, rng.standard_normal(rows))
    tau, weighted = float(rng.choice(_LEVELS)), rng.choice(["no", *_KINDS_OF_WEIGHTS])
    labels = rng.integers(max(len(y) // label_rows, 10), size=len(y)).astype(float)
    data = Sample(X, y, tau, _KINDS_OF_WEIGHTS[weighted](rng, len(y)), labels=labels)
    name = f"#{seed}: {len(y):,} x {X.shape[1]}, {kind}, tau {tau}, {weighted} weights"
    return Case(name, data)
