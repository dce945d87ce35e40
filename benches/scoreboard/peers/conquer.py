"""R's conquer, which minimises a smoothed loss and adds the intercept itself."""

from typing import Any

from ..side import Side
from ..timing import Timing
from .r import in_r

CONQUER = Side(
    "R conquer",
    in_r("conquer", "conquer(X, y, tau)$coeff", intercept_column=False),
    kind="approximate",
)


def _lasso(problem: Any) -> Timing:
    call = f"conquer.reg(X, y, {problem.l1:.17g}, tau)$coeff"
    return in_r("conquer", call, intercept_column=False)(problem)


CONQUER_LASSO: Side[Any] = Side("R conquer", _lasso, kind="approximate", max_cells=1.1e7)
