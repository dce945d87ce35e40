"""The data that features are timed on, and what describes a feature."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from ..problem import Array, Problem
from ..real_data import earnings, young_women

# Prepares a call outside the time.
Prepare = Callable[[Any], Callable[[], object]]


@dataclass(frozen=True, eq=False)
class Sample(Problem):
    """Rows of a data set, with a column of labels for groups and clusters."""

    labels: Array = field(default_factory=lambda: np.empty(0))

    @property
    def x(self) -> Array:
        """The first column, for features that take only one."""
        return self.X[:, 0].copy()

    @property
    def rising(self) -> Array:
        """The response in the order of ``x``."""
        return self.y[np.argsort(self.x, kind="stable")]

    @property
    def positive(self) -> Array:
        """Weights between 0.5 and 2."""
        return np.random.default_rng(1).uniform(0.5, 2, len(self.y))

    @property
    def observed(self) -> Any:
        """Which rows count as events: about three in four."""
        return np.arange(len(self.y)) % 4 > 0

    @property
    def options(self) -> dict[str, Any]:
        """The level and the weights, as most functions take them."""
        return {"tau": self.tau, "weights": self.weights}

    def frame(self, library: str, with_y: bool = False) -> Any:
        """Return X as a pandas or polars frame."""
        columns = {f"x{index}": column.copy() for index, column in enumerate(self.X.T)}
        return import_module(library).DataFrame(columns | ({"y": self.y} if with_y else {}))

    def fit(self, columns: int | None = None) -> tf.QuantileFit:
        """Return the regression on the first columns."""
        return tf.quantile_regression(self.X[:, :columns], self.y, self.tau, weights=self.weights)


def _resampled(X: Array, y: Array, rows: int) -> tuple[Array, Array]:
    """Draw rows, and round them to float32 so that every interface has the same optimum."""
    chosen = np.random.default_rng(0).choice(len(y), rows, replace=rows > len(y))
    return X[chosen].astype(np.float32).astype(float), y[chosen].astype(np.float32).astype(float)


def earnings_sample(rows: int) -> Sample:
    """Return the data for the interfaces."""
    return Sample(*_resampled(*earnings(), rows))


def panel_sample(rows: int) -> Sample:
    """Return the data for the other features. Women are pooled to labels of 10 rows or more."""
    X, y = _resampled(*young_women(), rows)
    return Sample(X[:, :-1].copy(), y, labels=X[:, -1] % (rows // 10))


def calling(module: str, name: str, arguments: Callable[[Sample], Any], **options: Any) -> Prepare:
    """Prepare the call of a module's function. The module need not be installed until then."""
    return lambda d: partial(getattr(import_module(module), name), *arguments(d), **options)


@dataclass(frozen=True)
class Peer:
    """A call in Python, or an R expression in ``X``, ``y`` and ``labels``, and its sizes."""

    call: Prepare | str
    most_rows: float = math.inf
    least_rows: float = 0


@dataclass(frozen=True)
class Feature:
    """Our call and its peers. If ``solves`` is given, our answer's loss is checked on that."""

    name: str
    ours: Prepare
    peers: Mapping[str, Peer] = field(default_factory=dict)
    most_rows: float = math.inf
    solves: Callable[[Sample], Problem] | None = None
