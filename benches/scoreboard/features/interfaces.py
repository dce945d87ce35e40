"""The plain fit through each interface, with the peers that do the same work."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from ..problem import Array, Problem
from .sample import Feature, Peer, Sample


def _at(tau: float, data: Sample) -> Problem:
    return Problem(data.X, data.y, tau)


def _weighted(data: Sample) -> Problem:
    return Problem(data.X, data.y, weights=data.positive)


def _scaled(problem: Problem) -> tuple[Array, Array]:
    """Return the design and y with any weights multiplied in, for solvers that take none."""
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    return problem.design() * weights[:, None], problem.y * weights


def _from_frame(library: str, data: Sample) -> Callable[[], object]:
    """Time pyqreg2 with the conversion of a frame, which costs as much as its fit on few rows."""
    frame, model, ones = data.frame(library), import_module("pyqreg").QuantReg, np.ones(len(data.y))
    return lambda: model(data.y, np.column_stack([ones, frame.to_numpy()])).fit_ipm(0.5)


def _solvers(solves: Callable[[Sample], Problem]) -> dict[str, Peer]:
    def pinball(method: str, data: Sample) -> Callable[[], object]:
        problem, solver = solves(data), import_module("pinball").get_solver(method)
        X, y = _scaled(problem)
        return lambda: solver.solve(X, y, problem.tau).coefficients

    def pyqreg(data: Sample) -> Callable[[], object]:
        problem, model = solves(data), import_module("pyqreg").QuantReg
        (X, y), rng = _scaled(problem), np.random.default_rng(0)
        if len(y) < 1000:
            return lambda: model(y, X).fit_ipm(problem.tau)
        return lambda: model(y, X).fit_preproc_ipm(problem.tau, rng)

    return {
        "pinball br": Peer(partial(pinball, "br"), 100),
        "pinball pfn": Peer(partial(pinball, "pfn"), least_rows=1000),
        "pyqreg2": Peer(pyqreg),
    }


def _function(
    convert: Callable[[Sample], Any], solves: Callable[[Sample], Problem], data: Sample
) -> Callable[[], object]:
    X, problem = convert(data), solves(data)
    return lambda: tf.quantile_regression(X, data.y, problem.tau, weights=problem.weights).coef


def _estimator(convert: Callable[[Sample], Any], data: Sample) -> Callable[[], object]:
    X = convert(data)

    def call() -> Array:
        model = tf.QuantileRegressor().fit(X, data.y)
        return np.append(model.intercept_, model.coef_)

    return call


def _pinball_estimator(convert: Callable[[Sample], Any], data: Sample) -> Callable[[], object]:
    model = import_module("pinball").QuantileRegressor
    return partial(model(method="br" if len(data.y) < 1000 else "pfn").fit, convert(data), data.y)


def _formula(library: str, data: Sample) -> Callable[[], object]:
    frame = data.frame(library, with_y=True)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return lambda: tf.rq(formula, frame).coef


def _in_r(template: str, most_rows: float = 1e4) -> dict[str, Peer]:
    """Give R its simplex on few rows and its preprocessing on many."""
    return {
        "R br": Peer(template.replace("METHOD", "'br'"), 100),
        "R pfn": Peer(template.replace("METHOD", "'pfn'"), most_rows, 1000),
    }


_MEDIAN = partial(_at, 0.5)
_MEDIAN_SOLVERS = _solvers(_MEDIAN)
_LAYOUTS: dict[str, Callable[[Sample], Any]] = {
    "C order": lambda d: d.X,
    "F order": lambda d: np.asfortranarray(d.X),
    "float32": lambda d: d.X.astype(np.float32),
    "pandas": lambda d: d.frame("pandas"),
    "polars": lambda d: d.frame("polars"),
}
_VARIANTS: dict[str, Callable[[Sample], Problem]] = {
    "weights": _weighted,
    "tau 0.005": partial(_at, 0.005),
    "tau 0.995": partial(_at, 0.995),
}


def _for_layout(name: str) -> dict[str, Peer]:
    if name not in ("pandas", "polars"):
        return _MEDIAN_SOLVERS
    large = {name: replace(peer, least_rows=1000) for name, peer in _MEDIAN_SOLVERS.items()}
    return large | {"pyqreg2 ipm": Peer(partial(_from_frame, name), 100)}


INTERFACES = [
    *(
        Feature(name, partial(_function, convert, _MEDIAN), _for_layout(name), solves=_MEDIAN)
        for name, convert in _LAYOUTS.items()
    ),
    *(
        Feature(name, partial(_function, lambda d: d.X, solves), _solvers(solves), solves=solves)
        for name, solves in _VARIANTS.items()
    ),
    *(
        Feature(
            f"estimator, {name}",
            partial(_estimator, _LAYOUTS[name]),
            {"pinball estimator": Peer(partial(_pinball_estimator, _LAYOUTS[name]))},
            solves=_MEDIAN,
        )
        for name in ("C order", "pandas")
    ),
    *(
        Feature(
            f"formula, {library}",
            partial(_formula, library),
            _in_r("rq(y ~ ., data = frame, method = METHOD)", math.inf),
            solves=_MEDIAN,
        )
        for library in ("pandas", "polars")
    ),
    Feature(
        "sparse",
        partial(_function, lambda d: import_module("scipy.sparse").csr_array(d.X), _MEDIAN),
        {"R sfn": Peer("rq.fit.sfn(sparse, y)", 1e4)},
        solves=_MEDIAN,
    ),
]
