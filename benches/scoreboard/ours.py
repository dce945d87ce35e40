"""taufit's sides. Each times a public call, input checks included."""

from types import ModuleType

from .problem import Problem
from .side import Side, in_python
from .timing import Call


def _side(name: str, method: str) -> Side[Problem]:
    def prepare(tf: ModuleType, problem: Problem) -> Call:
        fit, X, y = tf.quantile_regression, problem.X, problem.y
        tau, weights, fit_intercept = problem.tau, problem.weights, problem.fit_intercept
        return lambda: (
            fit(X, y, tau, weights=weights, fit_intercept=fit_intercept, method=method).coef
        )

    return Side(name, in_python("taufit", prepare), is_peer=False)


AUTO = _side("taufit", "auto")
BR = _side("taufit br", "br")
FN = _side("taufit fn", "fn")
PFN = _side("taufit pfn", "pfn")
