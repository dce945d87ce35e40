"""taufit's sides. Each times a public call, input checks included."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from .problem import Problem
from .side import Side, in_python
from .timing import Call


def function(
    name: str,
    method: str = "auto",
    convert: Callable[[Problem], tuple[Any, Any]] = lambda problem: (problem.X, problem.y),
) -> Side[Problem]:
    """Time ``quantile_regression`` on the X and y that ``convert`` makes beforehand."""

    def prepare(tf: ModuleType, problem: Problem) -> Call:
        X, y = convert(problem)
        fit = tf.quantile_regression
        tau, weights, fit_intercept = problem.tau, problem.weights, problem.fit_intercept
        return lambda: (
            fit(X, y, tau, weights=weights, fit_intercept=fit_intercept, method=method).coef
        )

    return Side(name, in_python("taufit", prepare), is_peer=False)


def _prepare_estimator(tf: ModuleType, problem: Problem) -> Call:
    estimator = tf.QuantileRegressor

    def call() -> Any:
        model = estimator(tau=problem.tau).fit(problem.X, problem.y)
        return np.append(model.intercept_, model.coef_)

    return call


AUTO = function("taufit")
BR = function("taufit br", "br")
FN = function("taufit fn", "fn")
PFN = function("taufit pfn", "pfn")
ESTIMATOR = Side("taufit estimator", in_python("taufit", _prepare_estimator), is_peer=False)
