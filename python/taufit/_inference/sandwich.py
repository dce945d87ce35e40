"""The bread ``H^-1`` of the classical sandwiches, and the reasons why they may not hold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from taufit import _core
from taufit._base.types import Floats
from taufit._inference.doubts import Findings
from taufit._training.sums import Sandwich

# The rules for the bandwidth, with their names in tables.
BANDWIDTHS = {"hall-sheather": "Hall-Sheather", "bofinger": "Bofinger"}
# Below this many rows in the tail for each coefficient, intervals cover noticeably too little.
_TAIL_ROWS = 5
# Ties are worth a note from this share of the bandwidth.
_SOME_TIES = 0.25

_NO_DENSITY = "the rows that determine it are too few or too tied to show a density"
_CROSSED = (
    "whose density is taken as 0; rows near those can make the errors too small, "
    "so compare the default"
)

# `Findings.doubt` or `Findings.withhold`.
Record = Callable[[int | None, Any, str], None]


def breads(sandwich: Sandwich, findings: Findings, record: Record, common: bool = False) -> Floats:
    """Return ``H^-1`` as levels x p x rank. With a ``common`` density, no row needs its own."""
    found = np.empty((len(sandwich.levels), *sandwich.directions.shape))
    for k, level in enumerate(sandwich.levels):
        inverse = _core.bread(sandwich.directions, level.hessian, None if common else level.on_fit)
        found[k] = inverse["bread"]
        findings.withhold(k, inverse["without_density"], _NO_DENSITY)
        record(
            k, inverse["only_on_fit"], "it rests on rows that lie on the fit, with no others near"
        )
        if rows := round(level.crossed):
            crossing = f"the fits at tau - h and tau + h meet or cross at {rows:,} rows"
            findings.caution(k, f"{crossing}, {_CROSSED}")
    return found


def check_rows(sandwich: Sandwich, findings: Findings, record: Record) -> None:
    """Record the levels with too few rows in the tail, or too many on the fit."""
    rank = sandwich.directions.shape[1]
    for k, (tau, level) in enumerate(zip(findings.taus, sandwich.levels, strict=True)):
        tail = sandwich.effective_rows * min(tau, 1 - tau)
        few = f"too few rows lie in the tail (about {tail:.3g} for {rank} coefficients)"
        mass = f"a point mass at the quantile ({level.tied:.0%} of the rows lie on the fit)"
        if level.tied > level.bandwidth:
            record(k, None, f"{mass} makes this estimate unreliable")
        elif tail < 1 + rank / 2:
            record(k, None, few)
        elif tail < _TAIL_ROWS * rank:
            findings.caution(k, f"the errors are rough: {few}")
        elif level.tied > _SOME_TIES * level.bandwidth:
            findings.caution(k, f"{mass} makes the errors unreliable")
