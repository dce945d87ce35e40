"""The default call against every peer, from small problems to large and wide ones."""

from functools import partial

from .. import ours
from ..peers import REGRESSION_PEERS
from ..problem import synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..tables import fastest_rival_table, peer_table

_TARGETS = {
    (235, 2): 2,
    (1_000, 5): 4,
    (5_000, 10): 8,
    (100_000, 10): 25,
    (1_000_000, 2): 40,
    (1_000_000, 10): 40,
    (1_000_000, 50): 40,
    (10_000_000, 10): 80,
    (50_000, 200): 15,
}


def _run(runner: Runner) -> str:
    scores = runner.run(
        Row(f"{n:,} x {p}", partial(synthetic, n, p), [ours.AUTO], REGRESSION_PEERS, target)
        for (n, p), target in _TARGETS.items()
    )
    return f"{fastest_rival_table(scores)}\n\n{peer_table(scores)}".strip()


SUITE = Suite("synthetic", "Against the fastest exact peer", _run)
