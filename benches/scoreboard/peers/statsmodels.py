"""statsmodels' ``QuantReg``: reweighted least squares, always with standard errors."""

from types import ModuleType

from ..problem import Problem
from ..side import Side, in_python
from ..timing import Call


def _prepare(module: ModuleType, problem: Problem) -> Call:
    X = problem.design()
    return lambda: module.QuantReg(problem.y, X).fit(q=problem.tau).params


IRLS = Side(
    "statsmodels", in_python("statsmodels.regression.quantile_regression", _prepare), max_cells=2e6
)
