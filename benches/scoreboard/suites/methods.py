"""The simplex and the interior point, each against the same method in R."""

from functools import partial

from .. import ours
from ..peers import quantreg
from ..problem import synthetic
from ..row import Row
from ..runner import Suite
from ..tables import score_table

_ROWS = (
    Row("5,000 x 10", partial(synthetic, 5_000, 10), [ours.BR], [quantreg.BR], target=4),
    Row("100,000 x 10", partial(synthetic, 100_000, 10), [ours.FN], [quantreg.FN], target=4),
)

SUITE = Suite("methods", "Method against method", lambda runner: score_table(runner.run(_ROWS)))
