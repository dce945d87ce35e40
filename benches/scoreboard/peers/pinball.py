"""pinball-qr, through its solver layer, which skips its estimator's overhead."""

import math
from types import ModuleType

from ..problem import Problem
from ..side import Side, in_python
from ..timing import Call


def _side(method: str, max_cells: float = math.inf) -> Side[Problem]:
    def prepare(pinball: ModuleType, problem: Problem) -> Call:
        X, solver = problem.design(), pinball.get_solver(method)
        return lambda: solver.solve(X, problem.y, problem.tau).coefficients

    return Side(f"pinball {method}", in_python("pinball", prepare), max_cells=max_cells)


BR = _side("br", max_cells=1e5)
FN = _side("fn", max_cells=1e7)
PFN = _side("pfn")
