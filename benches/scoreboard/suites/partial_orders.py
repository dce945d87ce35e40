"""Isotonic regression on grids, points and graphs."""

from functools import partial
from types import ModuleType

from ..partial_order import RESPONSES, PartialOrder, chain, graph, grid, points
from ..peers.iso import BIVISO
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import duration, score_table, table
from ..timing import Call

_ORDERS = {
    "grid, 1,000 x 1,000": partial(grid, (1000, 1000)),
    "grid, 50 x 50 x 50": partial(grid, (50, 50, 50)),
    "100,000 points in 2-D": partial(points, 100_000, 2),
    "1,000,000 points in 2-D": partial(points, 1_000_000, 2),
    "100,000 points in 3-D": partial(points, 100_000, 3),
    "100,000 points in 5-D": partial(points, 100_000, 5),
    "100,000 points in 10-D": partial(points, 100_000, 10),
    "graph, edges of any length": partial(graph, 100_000, 99_999),
    "graph, edges up to 300 long": partial(graph, 100_000, 300),
    "graph, edges up to 10 long": partial(graph, 100_000, 10),
    "chain of 100,000 as a graph": partial(chain, 100_000),
}


def _prepare(tf: ModuleType, problem: PartialOrder) -> Call:
    if problem.edges is not None:
        return partial(tf.isotonic_regression_dag, problem.y, problem.edges)
    if problem.x is not None:
        return partial(tf.isotonic_regression, problem.y, problem.x)
    return partial(tf.isotonic_regression_grid, problem.y)


_OURS = Side("taufit", in_python("taufit", _prepare), is_peer=False)


def _run(runner: Runner) -> str:
    beside_peer = runner.run(
        Row(f"grid, {side} x {side}, {kind}", partial(grid, (side, side), kind), [_OURS], [BIVISO])
        for side in (30, 100, 200)
        for kind in ("noisy", "low noise")
    )
    lines = []
    for order, draw in _ORDERS.items():
        cells = []
        for kind in RESPONSES:
            scores = runner.run([Row(f"{order}, {kind}", partial(draw, kind), [_OURS], [])])
            times = (one.verdict or duration(one.results[_OURS.name].seconds) for one in scores)
            cells.append(next(times, ""))
        if any(cells):
            lines.append([order, *cells])
    tables = score_table(beside_peer), table(["taufit on", *RESPONSES], lines)
    return "\n\n".join(filter(None, tables))


SUITE = Suite("partial-orders", "Isotonic regression on partial orders", _run)
