"""Quantile forests: prediction against quantile-forest, and memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .. import peak_memory
from ..problem import Array, Problem
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table, table

_COLUMNS = 10
# Without a bootstrap, one seed gives both libraries the same trees, with all rows in the leaves.
_TREES = {"n_estimators": 100, "bootstrap": False, "max_features": 2, "random_state": 0}
_LEAF = 10


def _draw(rows: int) -> tuple[Array, Array]:
    """Draw whole numbers, on which rounding cannot make the two libraries split differently."""
    rng = np.random.default_rng(0)
    X = rng.integers(1000, size=(rows, _COLUMNS)).astype(float)
    return X, np.rint(300 * X[:, 0] + (50_000 + 100 * X[:, 1]) * rng.standard_normal(rows))


@cache
def _fitted(module: str, rows: int) -> Any:
    options = {"min_samples_leaf": _LEAF, "n_jobs": -1, **_TREES}
    if module == "taufit":
        return import_module(module).QuantileForestRegressor(**options).fit(*_draw(rows))
    peer = import_module(module).RandomForestQuantileRegressor(max_samples_leaf=None, **options)
    return peer.fit(*_draw(rows))


@dataclass(frozen=True, eq=False)
class _Prediction(Problem):
    """New rows for a forest of ``trained`` rows. An answer is their quantiles."""

    trained: int = 0
    levels: list[float] = field(default_factory=list)

    def loss(self, coef: Array) -> float:
        residuals = self.y[:, None] - coef.reshape(len(self.y), -1)
        return float(np.sum(residuals * (np.array(self.levels) - (residuals < 0))))


def _problem(trained: int, rows: int, count: int) -> _Prediction:
    X, y = _draw(trained + rows)
    levels = np.linspace(0, 1, count + 2)[1:-1].tolist()
    return _Prediction(X[trained:], y[trained:], trained=trained, levels=levels)


def _side(name: str, module: str) -> Side[Any]:
    def prepare(_: object, problem: _Prediction) -> Callable[[], Any]:
        return partial(_fitted(module, problem.trained).predict, problem.X, problem.levels)

    def time(problem: _Prediction) -> Any:
        # Fitted before the fork, so that the rows share their forests.
        if find_spec(module):
            _fitted(module, problem.trained)
        return in_python(module, prepare)(problem)

    ours = module == "taufit"
    return Side(name, time, "exact" if ours else "yardstick", is_peer=not ours)


_ROWS = [
    Row(
        f"{trained:,} fitted, {rows:,} predicted, {count} level{'s' * (count > 1)}",
        partial(_problem, trained, rows, count),
        [_side("taufit", "taufit")],
        [_side("quantile-forest", "quantile_forest")],
        3,
    )
    for trained, rows, count in [
        (2_000, 1, 3),
        (2_000, 2_000, 3),
        (20_000, 10_000, 1),
        (20_000, 10_000, 3),
        (20_000, 10_000, 99),
    ]
]


def _prepare_memory(rows: int) -> Callable[[], object]:
    X, y = _draw(rows)
    forest = import_module("taufit").QuantileForestRegressor([0.05, 0.5, 0.95], max_features=1)
    return lambda: (forest.fit(X, y).predict(X), forest.oob_predict())


def _memory(runner: Runner) -> str:
    lines = []
    for rows in (10_000, 100_000):
        if runner.selects(name := f"{rows:,} x {_COLUMNS}") and peak_memory.AVAILABLE:
            added = peak_memory.added_bytes(partial(_prepare_memory, rows))
            lines.append([name, f"{added / 1e6:,.0f} MB", f"{added / rows / 100:.1f}"])
    return table(["Work", "Added at peak", "Bytes per row and tree"], lines)


SUITE = Suite("forest", "Forests", lambda runner: score_table(runner.run(_ROWS)))
MEMORY = Suite("forest-memory", "The memory of forests", _memory)
