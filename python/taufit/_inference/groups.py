"""The groups of rows that dummies mark, and what small ones mean for an estimated density."""

from typing import NamedTuple

import numpy as np

from taufit._inference.findings import Findings

# A group needs this many rows between its quantiles at tau - h and tau + h. With fewer, both may be
# the same row, and the error comes out ten times too small.
_FEWEST_NEAR = 2
# With fewer than this, intervals cover noticeably too little.
_COMFORTABLE_NEAR = 5


class Groups(NamedTuple):
    """What `_core.groups` finds."""

    rows: float
    weight: float
    effective_rows: float
    sizes: list[float]
    short_panel: bool

    @property
    def has_equal_weights(self) -> bool:
        """Whether the observations weigh the same, to within rounding."""
        return self.effective_rows >= (1 - 1e-9) * self.rows

    def check(self, bandwidths: list[float], findings: Findings) -> None:
        """Record the coefficients whose groups have too few rows within each level's bandwidth."""
        smallest = min(self.sizes)
        for k, bandwidth in enumerate(bandwidths):
            if 2 * bandwidth * smallest >= _COMFORTABLE_NEAR:
                continue
            near = 2 * bandwidth * np.array(self.sizes)
            findings.withhold(
                k,
                near < _FEWEST_NEAR,
                "its group, or the base level, has too few rows near the quantile to show a "
                "density; merge rare levels",
            )
            findings.caution(k, "its group, or the base level, is small", near < _COMFORTABLE_NEAR)
