"""The default errors of Stata's ``qreg``: one density for all rows, from the fitted values.

The covariance is ``tau (1 - tau) s^2 (X'X)^-1``. The sparsity ``s`` is the slope of the fitted
quantile at the mean row, ``mean(x)'(b(tau + h) - b(tau - h)) / (2 h)``.
"""

import numpy as np

from taufit import _core
from taufit._base.arguments import as_choice
from taufit._base.refusal import refuse
from taufit._base.stepwise import triangle_of, unit_rows
from taufit._inference.estimate import Errors, Job
from taufit._inference.resampled import errors_of
from taufit._inference.roots import of_independent_rows
from taufit._inference.sandwich import BANDWIDTHS
from taufit._input.finite import columns_of
from taufit._training.exact import plain_fit
from taufit._training.sums import require_whole

# Two refits whose mean fitted values agree to this share of their terms are the same.
_ROUNDING = 1e-13
# Columns that leave less than this share of a constant unexplained, as dummies do, span it.
_UNEXPLAINED = 1e-4


def by_fitted_values(job: Job, bandwidth: object) -> Errors:
    """Return the errors of ``vce(iid, fitted)``."""
    model, rule = job.model, as_choice(bandwidth, "bandwidth", tuple(BANDWIDTHS))
    if "iid" not in job.training.methods or model.effects:
        job.training.refuse("se='stata'")
    data = job.training.solved("se='stata'").data
    if data.weights is not None:
        if not job.frequency:
            reason = "with sampling weights, for which Stata too gives a sandwich: use se='nid'"
            refuse("se='stata'", f"{reason}, or weight_type='frequency' for counts")
        require_whole(data.weights)
    counts = np.ones(len(data.y)) if data.weights is None else data.weights.astype(np.float64)
    free = ~model.aliased_mask
    constant = [np.ones(len(data.y))] * model.schema.intercept
    columns = np.array([*constant, *columns_of(data.x)], np.float64)[free]
    means = columns @ (counts / counts.sum())
    scaled, sizes = unit_rows(columns * np.sqrt(counts))
    inverse = np.zeros((len(free), len(columns)))
    inverse[free] = np.linalg.inv(triangle_of(scaled.T)) / sizes[:, None]
    # This is the share of a constant that the columns explain.
    if counts.sum() * np.sum((means @ inverse[free]) ** 2) < 1 - _UNEXPLAINED:
        refuse("se='stata'", "without a constant: the fit at the mean row is then no quantile")

    taus = np.array(model.levels)
    widths = [_core.bandwidth(counts.sum(), tau, rule == "bofinger") for tau in model.levels]
    sides = model._replace(tau=[*(taus - widths).tolist(), *(taus + widths).tolist()])
    low, high = np.split(plain_fit(sides, data, job.threads).model.coef[:, free], 2)
    rises = (high - low) @ means
    for k in np.flatnonzero(rises <= _ROUNDING * (np.abs(high) @ np.abs(means))).tolist():
        job.findings.withhold(k, None, "the fits at tau - h and tau + h are the same")

    sparsities = rises / (2 * np.array(widths))
    covariance = of_independent_rows(sparsities[:, None, None] * inverse, model.levels)
    title = f"Stata's qreg, equal spread, {BANDWIDTHS[rule]} bandwidth"
    return errors_of(job, "stata", title, covariance)._replace(bandwidth=widths)
