"""The features that take a matrix, as calls on any form of the same data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from .sample import Sample


@dataclass(frozen=True)
class Given:
    """The arguments of a call. ``rows`` has what does not vary with the form."""

    rows: Sample
    X: Any
    tau: float = 0.5
    weights: Any = None

    def call(self, function: Callable[..., Any], **options: Any) -> Callable[[], Any]:
        """Return the call of a function of X, y and tau."""
        return partial(function, self.X, self.rows.y, self.tau, weights=self.weights, **options)

    def fit(self, **options: Any) -> Any:
        """Return the linear fit."""
        return self.call(tf.quantile_regression, **options)()

    def fitting(self, estimator: Any) -> Callable[[], Any]:
        """Return the call of an estimator's ``fit``."""
        return partial(estimator.fit, self.X, self.rows.y, sample_weight=self.weights)

    def levels(self) -> "Given":
        """Return the same with nine levels around tau."""
        taus: Any = self.tau + min(self.tau, 1 - self.tau) * np.linspace(-0.8, 0.8, 9)
        return replace(self, tau=taus)


FORMS: dict[str, Callable[[Sample], Given]] = {
    "C order": lambda d: Given(d, d.X),
    "F order": lambda d: Given(d, np.asfortranarray(d.X)),
    "float32": lambda d: Given(d, d.X.astype(np.float32)),
    "pandas": lambda d: Given(d, d.frame("pandas")),
    "polars": lambda d: Given(d, d.frame("polars")),
    "sparse": lambda d: Given(d, import_module("scipy.sparse").csr_array(d.X)),
    "weights": lambda d: Given(d, d.X, weights=d.positive),
    "tau 0.005": lambda d: Given(d, d.X, 0.005),
    "tau 0.995": lambda d: Given(d, d.X, 0.995),
}


def _top_coded(g: Given) -> Callable[[], Any]:
    limit = np.quantile(g.rows.y, max(0.8, (1 + g.tau) / 2))
    coded = replace(g, rows=replace(g.rows, y=np.minimum(g.rows.y, limit)))
    return coded.call(tf.censored_quantile_regression, upper=limit)


def _forest(g: Given) -> Any:
    return tf.QuantileForestRegressor(g.tau, n_estimators=10, random_state=0)


# Each feature's call, and the most rows at which that takes well under a second.
CALLS: dict[str, tuple[Callable[[Given], Callable[[], Any]], int]] = {
    "fit": (lambda g: g.call(tf.quantile_regression), 10**6),
    "predict": (lambda g: partial(g.fit().predict, g.X), 10**6),
    "estimator": (lambda g: g.fitting(tf.QuantileRegressor(g.tau)), 10**6),
    "9 levels": (lambda g: g.levels().call(tf.quantile_regression), 10**6),
    "non-crossing": (lambda g: g.levels().call(tf.quantile_regression, noncrossing=True), 10**4),
    "process": (lambda g: partial(tf.quantile_process, g.X, g.rows.y, weights=g.weights), 10**4),
    "groups": (
        lambda g: g.call(tf.quantile_regression_many, groups=np.arange(len(g.rows.y)) // 1000),
        10**6,
    ),
    "summary": (lambda g: g.fit().summary, 10**6),
    "summary, clusters": (lambda g: partial(g.fit().summary, cluster=g.rows.labels), 10**6),
    "summary, rank": (lambda g: partial(g.fit().summary, "rank"), 10**4),
    "bootstrap": (lambda g: partial(g.fit().bootstrap, 20, seed=0), 10**6),
    "lasso": (lambda g: g.call(tf.quantile_regression, l1=0.001), 10**6),
    "lasso path": (lambda g: g.call(tf.lasso_path), 10**4),
    "bounds": (
        lambda g: g.call(tf.quantile_regression, bounds=import_module("scipy.optimize").Bounds(0)),
        10**6,
    ),
    "fixed effects": (lambda g: g.call(tf.quantile_regression, absorb=g.rows.labels), 10**4),
    "top-coded": (_top_coded, 10**4),
    "survival": (lambda g: g.call(tf.censored_quantile_regression, event=g.rows.observed), 10**4),
    "Bayesian": (lambda g: g.call(tf.bayesian_quantile_regression, draws=100, seed=0), 10**4),
    "efficient": (lambda g: g.call(tf.efficient_quantile_regression), 10**6),
    "location-scale": (lambda g: g.call(tf.location_scale_quantile_regression), 10**6),
    "unconditional": (lambda g: g.call(tf.unconditional_quantile_regression), 10**6),
    "SCAD": (lambda g: g.call(tf.quantile_regression, l1=0.001, penalty="scad"), 10**6),
    "rolling": (lambda g: g.call(tf.rolling_quantile_regression, window=90), 10**4),
    "forest, fit": (lambda g: g.fitting(_forest(g)), 10**4),
    "forest, predict": (lambda g: partial(g.fitting(_forest(g))().predict, g.X), 10**4),
    "conformal": (lambda g: g.fitting(tf.ConformalQuantileRegressor()), 10**6),
}
