"""``biviso`` in R's Iso, which iterates between the rows and the columns of a grid."""

from ..partial_order import PartialOrder
from ..problem import Problem
from ..side import Side
from ..timing import Timing
from .r import in_r

_BIVISO = in_r("Iso", "biviso(X)", intercept_column=False)


def _time(problem: PartialOrder) -> Timing:
    # The grid travels as X; the timer also reads a y, which the call does not use.
    timing = _BIVISO(Problem(problem.y, problem.y[:, 0]))
    return Timing(timing.seconds, timing.answer.reshape(problem.y.shape, order="F"))


BIVISO = Side("R biviso", _time, max_cells=200 * 200)
