"""The sandwich of an estimator that knows each row's influence on its coefficients."""

from typing import NamedTuple

import numpy as np

from taufit._base.stepwise import lengths
from taufit._inference.clustering import clustered, require_clusters, require_spread
from taufit._inference.doubts import Findings
from taufit._inference.freedom import Noise
from taufit._inference.roots import Covariance
from taufit._training.influence import Influenced, InfluenceScores
from taufit._training.within import inflation

# With fewer rows than this in the tail for each coefficient, intervals cover noticeably too little.
_TAIL_ROWS = 5
# A bias of this many standard errors widens them by a tenth, which is worth a note.
_NOTABLE_BIAS = 0.5


class Spread(NamedTuple):
    """A covariance, and what its degrees of freedom follow from."""

    covariance: Covariance
    noise: Noise


def spread_of_influence(
    training: Influenced, scores: InfluenceScores, findings: Findings
) -> Spread:
    """Return the variance of the summed influences, with the small-sample factors of OLS."""
    model, rows = training.model, float(scores.copies.sum())
    count, (width, rank) = len(model.levels), scores.bread.shape
    if rows <= model.rank:
        findings.withhold(None, None, "every row lies on the fit")
    if scores.counts:
        require_clusters(scores.counts, findings)
        require_spread(scores, findings)
    findings.withhold(None, scores.lone, "it rests on one row, which always lies on the fit")

    units = min(scores.counts, default=rows)
    # The meat of strata has each one's own factor.
    of_mean = 1.0 if scores.strata else units / max(units - 1, 1)
    factor = np.sqrt(of_mean * (rows - 1) / max(rows - rank, 1))
    factor *= inflation(training.sets, scores.copies, scores.codes[0] if scores.codes else None)
    covariance = clustered(np.tile(factor * scores.bread, (count, 1, 1)), scores, findings)

    for k, tau in enumerate(model.levels):
        tail = rows * min(tau, 1 - tau)
        if k in scores.withheld:
            findings.withhold(k, None, scores.withheld[k])
        elif tail < 1 - 1e-9:
            findings.withhold(k, None, f"too few rows lie in the tail (about {tail:.3g})")
        elif tail < _TAIL_ROWS * rank:
            findings.caution(k, "the errors are rough: too few rows lie in the tail")
        findings.withhold(k, lengths(covariance.roots[k]) == 0, "no row moves it")

    for remark in scores.influence.remarks:
        findings.caution(None, remark)
    if bias := scores.influence.bias:
        large = np.abs(bias.values) > _NOTABLE_BIAS * lengths(covariance.roots)
        for k in np.flatnonzero(large.any(axis=1)).tolist():
            findings.caution(k, f"the errors are widened for {bias.name}")
        covariance = covariance.with_terms(bias.values, np.zeros((count, width, 0)))

    meat = np.array([scores.noise[k] for k in range(count)])
    # The mean of each stratum takes one cluster's freedom.
    meat *= units / max(units - max(scores.strata, 1), 1)
    # The sum of the squares of Bartlett's weights is about 2 lags / 3.
    meat += 2 * scores.lags / (3 * rows)
    # Clusters and runs of time are the same at every level, which `Noise` has as a second source.
    meat = np.repeat(meat, 2 if scores.counts or scores.lags else 1, axis=1)
    bread = np.zeros((count, 1, width, width))
    return Spread(covariance, Noise(model.levels, bread, meat, np.ones((count, width))))
