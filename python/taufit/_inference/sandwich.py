"""The bread ``H^-1`` of the sandwich ``H^-1 J H^-1``, and the reasons why it may not hold."""

import numpy as np

from taufit import _core
from taufit._base.types import Floats
from taufit._inference.doubts import Findings
from taufit._training.sums import Groups, Sandwich

# Below this many rows in the tail for each coefficient, intervals cover noticeably too little.
# With fewer in the tail of each group, the bias of short panels is worth a note.
_TAIL_ROWS = 5
# Ties are worth a note from this share of the bandwidth.
_SOME_TIES = 0.25
# A group needs this many rows between its quantiles at tau - h and tau + h. With fewer, both may be
# the same row, and the error comes out ten times too small.
_FEWEST_NEAR = 2
# With fewer than this, intervals cover noticeably too little.
_COMFORTABLE_NEAR = 5

_NO_DENSITY = (
    "the rows that determine it are too few or too tied to show a density",
    "it rests on rows that lie on the fit, with no others near",
)
_CAPPED = "so the density is capped by a kernel estimate; se='nid' gives the errors without the cap"
_UNCAPPED = (
    "whose density is taken as 0; rows near those can make the errors too small, "
    "so compare se='ker' or 'boot'"
)


def breads(sandwich: Sandwich, findings: Findings) -> Floats:
    """Return ``H^-1`` for each level, as levels x p x rank, and record what is in doubt."""
    found = np.empty((len(sandwich.levels), *sandwich.directions.shape))
    for k, level in enumerate(sandwich.levels):
        on_fit = None if sandwich.density == "common" else level.on_fit
        found[k], masks, capped = _core.bread(
            sandwich.directions, level.hessian, on_fit, level.ceiling
        )
        for mask, reason in zip(masks, _NO_DENSITY, strict=True):
            if mask is not None:
                findings.withhold(k, mask, reason)
        if rows := round(level.crossed):
            crossing = f"the fits at tau - h and tau + h meet or cross at {rows:,} rows"
            findings.caution(k, f"{crossing}, {_CAPPED if capped else _UNCAPPED}")
    return found


def check_rows(sandwich: Sandwich, findings: Findings) -> None:
    """Record the levels with too few rows in the tail, or too many on the fit."""
    rank = sandwich.directions.shape[1]
    for k, (tau, level) in enumerate(zip(findings.taus, sandwich.levels, strict=True)):
        tail = sandwich.effective_rows * min(tau, 1 - tau)
        few = f"too few rows lie in the tail (about {tail:.3g} for {rank} coefficients)"
        mass = f"a point mass at the quantile ({level.tied:.0%} of the rows lie on the fit)"
        if level.tied > level.bandwidth:
            findings.withhold(k, None, f"{mass} makes any estimate unreliable")
        elif tail < 1 + rank / 2:
            findings.withhold(k, None, few)
        elif tail < _TAIL_ROWS * rank:
            findings.caution(k, f"the errors are rough: {few}")
        elif level.tied > _SOME_TIES * level.bandwidth:
            findings.caution(k, f"{mass} makes the errors unreliable")


def check_panel(length: float, findings: Findings) -> None:
    """Record the levels at which groups of this many rows bias fixed effects."""
    for k, tau in enumerate(findings.taus):
        if tau != 0.5 and length * min(tau, 1 - tau) < _TAIL_ROWS:
            findings.caution(
                k,
                f"groups of about {length:.3g} rows bias the slopes towards those of the median, "
                "if they differ, and the intervals do not allow for that",
            )


def check_groups(groups: Groups, sandwich: Sandwich, findings: Findings) -> None:
    """Record the coefficients whose groups have too few rows within each level's bandwidth."""
    smallest = min(groups.sizes)
    for k, level in enumerate(sandwich.levels):
        if 2 * level.bandwidth * smallest >= _COMFORTABLE_NEAR:
            continue
        near = 2 * level.bandwidth * np.array(groups.sizes)
        findings.withhold(
            k,
            near < _FEWEST_NEAR,
            "its group, or the base level, has too few rows near the quantile to show a "
            "density; merge rare levels",
        )
        findings.caution(k, "its group, or the base level, is small", near < _COMFORTABLE_NEAR)
