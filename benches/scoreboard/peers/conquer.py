"""R's conquer, which minimises a smoothed loss and adds the intercept itself."""

from collections.abc import Callable, Iterable
from typing import Any

from ..side import Side
from ..timing import Timing
from .r import in_r

CONQUER = Side(
    "R conquer",
    in_r("conquer", "conquer(X, y, tau)$coeff", intercept_column=False),
    kind="approximate",
)


def conquer_lasso(penalties: Callable[[Any], Iterable[float]]) -> Side[Any]:
    """Make the side that solves at each of a problem's penalties, and answers with the least."""

    def time(problem: Any) -> Timing:
        listed = ",".join(f"{penalty:.17g}" for penalty in sorted(penalties(problem)))
        call = "as.matrix(conquer.reg(X, y, lambdas, tau)$coeff)[, 1]"
        setup = f"lambdas <- c({listed})"
        return in_r("conquer", call, intercept_column=False, setup=setup)(problem)

    return Side("R conquer", time, kind="approximate", max_cells=1.1e7)
