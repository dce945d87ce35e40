"""The default errors: a kernel sandwich at the smoothed fit. The core finds its parts."""

import numpy as np

from taufit._base.stepwise import eigh, product, root_of
from taufit._base.types import Floats
from taufit._inference.clustering import FEW_CLUSTERS, clustered
from taufit._inference.doubts import Findings
from taufit._inference.freedom import Noise
from taufit._inference.roots import Covariance, of_independent_rows
from taufit._training.sums import Scores, Smoothed

# With fewer rows than this in the tail of each group, the bias of short panels is worth a note.
_TAIL_ROWS = 5
# A two-way covariance is at least this share of the sum of the one-way ones, as it is when the
# rows are independent.
_LEAST_SHARE = 0.5


def check(found: Smoothed, scores: Scores | None, findings: Findings) -> None:
    """Withhold what the data cannot give, and note the bias of short panels."""
    for k, (tau, level) in enumerate(zip(findings.taus, found.levels, strict=True)):
        tail, length = min(tau, 1 - tau), found.group_length
        if level is None and (rows := found.effective_rows * tail) < 1 - 1e-9:
            findings.withhold(k, None, f"too few rows lie in the tail (about {rows:.3g})")
        elif level is None:
            findings.withhold(k, None, "every row near the fit lies on it")
        elif length is not None and tau != 0.5 and length * tail < _TAIL_ROWS:
            findings.caution(
                k,
                f"groups of about {length:.3g} rows bias the slopes towards those of the median, "
                "if they differ, and the intervals do not allow for that. With T rows in a group, "
                "levels under 1/T all give one fit, as do those over 1 - 1/T. For short groups, "
                "use tf.location_scale_quantile_regression",
            )
    if found.lone.any():
        findings.withhold(None, found.lone, "it rests on one row, which always lies on the fit")
    if scores and scores.counts:
        findings.withhold(None, np.min(scores.effective, axis=0) <= 2 + 1e-8, FEW_CLUSTERS)


def covariance_of(
    found: Smoothed, scores: Scores | None, findings: Findings, common: bool
) -> Covariance:
    """Return the covariance. With a ``common`` density, ``H`` is a multiple of ``X'WX``."""
    count, (width, rank) = len(found.levels), found.directions.shape
    breads, shift = np.zeros((count, width, rank)), np.zeros((count, width))
    own = {}
    for k, (tau, level) in enumerate(zip(findings.taus, found.levels, strict=True)):
        if level is None:
            continue
        inverse = level.sparsity * np.eye(rank) if common else level.inverse
        directions = found.directions if level.directions is None else level.directions
        breads[k], shift[k] = product(directions, inverse), directions @ level.shift
        # Sums of smoothed scores lack the variance that smoothing took out of them.
        middle = level.heap + level.smoothing if scores else level.heap
        if middle.any() or level.rival.any():
            added = product(product(inverse, middle), inverse) + np.outer(level.rival, level.rival)
            own[k] = product(directions, root_of(added))
        if not scores and level.root is not None:
            breads[k] = product(breads[k], level.root)
        elif not scores:
            # A symmetric root links the levels' scores in the same way in any coordinates.
            breads[k] = product(breads[k], _symmetric_root(level.variance / (tau * (1 - tau))))
    terms = np.zeros((count, width, rank if own else 0))
    for k, root in own.items():
        terms[k] = root
    if scores:
        return clustered(breads, scores, findings, _LEAST_SHARE).with_terms(shift, terms)
    if found.links is not None:
        breads = breads @ found.links
    return of_independent_rows(breads, findings.taus).with_terms(shift, terms)


def noise_of(found: Smoothed, scores: Scores | None, taus: list[float]) -> Noise:
    """Return what the degrees of freedom follow from, once `covariance_of` has read the scores."""
    counts, width = scores.counts if scores else [], found.directions.shape[0]
    bread, meat = (np.zeros((len(found.levels), n, width, width)) for n in (1, 1 + len(counts)))
    summed = np.ones((len(found.levels), width))
    for k, level in enumerate(found.levels):
        if level:
            bread[k] = level.bread_noise
            meat[k] = [level.meat_noise, *(scores.noise[k] if scores else [])]
        if level and not scores:
            part, whole = (
                (product(level.axes, middle) * level.axes).sum(axis=1)
                for middle in (level.smoothing, level.variance)
            )
            summed[k] -= part / np.where(whole > 0, whole, 1.0)
    if scores:
        # The mean of each stratum takes one cluster's freedom.
        meat[:, 1:] *= counts[0] / max(counts[0] - scores.strata, 1) if counts else 1.0
    if scores and scores.lags:
        # The sum of the squares of Bartlett's weights is about 2 lags / 3.
        meat = np.concatenate([meat, meat + 2 * scores.lags / (3 * found.rows)], axis=1)
    return Noise(taus, bread, meat, summed)


def _symmetric_root(matrix: Floats) -> Floats:
    values, vectors = eigh(matrix)
    return product(vectors * np.sqrt(np.maximum(values, 0)), vectors.T)
