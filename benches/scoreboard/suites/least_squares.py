"""The default call against least squares, in each memory order and with each kind of column."""

from functools import partial
from typing import get_args

from .. import ours
from ..peers.least_squares import LEAST_SQUARES
from ..problem import Columns, Order, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..tables import score_table


def _run(runner: Runner) -> str:
    rows = (
        Row(
            f"{n:,} x {p}, {columns}, {order} order",
            partial(synthetic, n, p, columns, order),
            [ours.AUTO],
            [LEAST_SQUARES],
            target=1,
        )
        for n, p in ((1_000_000, 10), (1_000_000, 50), (10_000_000, 10))
        for columns in get_args(Columns)
        for order in get_args(Order)
    )
    return score_table(runner.run(rows))


SUITE = Suite("least-squares", "Against least squares", _run)
