"""pyqreg2, through the methods that fit without computing a covariance matrix."""

from types import ModuleType

import numpy as np

from ..problem import Problem
from ..side import Side, in_python
from ..timing import Call


def _prepare_ipm(pyqreg: ModuleType, problem: Problem) -> Call:
    X = problem.design()
    return lambda: pyqreg.QuantReg(problem.y, X).fit_ipm(problem.tau)


def _prepare_preprocessed(pyqreg: ModuleType, problem: Problem) -> Call:
    X, rng = problem.design(), np.random.default_rng(0)
    return lambda: pyqreg.QuantReg(problem.y, X).fit_preproc_ipm(problem.tau, rng)


IPM = Side("pyqreg2 ipm", in_python("pyqreg", _prepare_ipm), max_cells=1e7)
PREPROCESSED = Side("pyqreg2 preproc", in_python("pyqreg", _prepare_preprocessed))
