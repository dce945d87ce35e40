"""R's quantreg, through its matrix layer, which skips the formula."""

import math

from ..problem import Problem
from ..side import Side
from .r import in_r


def _side(method: str, max_cells: float = math.inf) -> Side[Problem]:
    call = f'rq.fit(X, y, tau, method = "{method}")$coefficients'
    return Side(f"R {method}", in_r("quantreg", call), max_cells=max_cells)


BR = _side("br", max_cells=1e5)
FN = _side("fn", max_cells=1e7)
PFN = _side("pfn")
