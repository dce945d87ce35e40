"""The default call against least squares, in each memory order and with each kind of column."""

from functools import partial
from typing import get_args

from .. import ours
from ..mixed import mixed
from ..peers.least_squares import LEAST_SQUARES
from ..problem import Columns, Order, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..tables import score_table

# For each shape with mixed columns, the share of the time of least squares that a fit may take.
_SHARES = {
    (100_000, 2): 1.0,
    (100_000, 3): 1.0,
    (100_000, 5): 1.0,
    (100_000, 10): 0.8,
    (100_000, 50): 0.8,
    (300_000, 20): 1.0,
    (1_000_000, 2): 0.8,
    (1_000_000, 10): 0.6,
    (1_000_000, 50): 0.5,
}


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
    mixed_rows = (
        Row(
            f"{n:,} x {p}, mixed, {order} order",
            partial(mixed, n, p, order),
            [ours.AUTO],
            [LEAST_SQUARES],
            target=round(1 / share, 2),
        )
        for (n, p), share in _SHARES.items()
        for order in get_args(Order)
    )
    return score_table(runner.run([*rows, *mixed_rows]))


SUITE = Suite("least-squares", "Against least squares", _run)
