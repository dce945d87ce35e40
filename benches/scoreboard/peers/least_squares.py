"""Least squares by normal equations, the fastest way to do it in NumPy."""

from types import ModuleType

from ..problem import Problem
from ..side import Side, in_python
from ..timing import Call


def _prepare(linalg: ModuleType, problem: Problem) -> Call:
    X, y = problem.design(), problem.y
    return lambda: linalg.cho_solve(linalg.cho_factor(X.T @ X), X.T @ y)


LEAST_SQUARES = Side(
    "least squares", in_python("scipy.linalg", _prepare), kind="yardstick", is_peer=False
)
