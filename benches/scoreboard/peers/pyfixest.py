"""pyfixest, which has only a formula interface and always computes standard errors."""

import importlib
from types import ModuleType

from ..problem import Problem
from ..side import Side, in_python
from ..timing import Call


def _prepare(pyfixest: ModuleType, problem: Problem) -> Call:
    frame = importlib.import_module("pandas").DataFrame(problem.X).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)}"
    frame["y"] = problem.y
    return lambda: pyfixest.quantreg(formula, frame, vcov="iid", quantile=problem.tau).coef()


FN = Side("pyfixest", in_python("pyfixest", _prepare), max_cells=1e6)
