"""scikit-learn's ``QuantileRegressor``, which calls SciPy's HiGHS, without its penalty."""

from types import ModuleType

from ..problem import Problem
from ..side import Side, in_python
from ..timing import Call


def _prepare(linear_model: ModuleType, problem: Problem) -> Call:
    X = problem.design()
    model = linear_model.QuantileRegressor(quantile=problem.tau, alpha=0, fit_intercept=False)
    return lambda: model.fit(X, problem.y).coef_


HIGHS = Side("scikit-learn", in_python("sklearn.linear_model", _prepare), max_cells=5e4)
