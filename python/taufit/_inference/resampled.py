"""Standard errors from refits under other weights."""

from typing import Any

import numpy as np

from taufit._base.refusal import refuse
from taufit._base.stepwise import lengths
from taufit._base.warnings import BootstrapWarning, silenced
from taufit._inference.bootstrap import resample
from taufit._inference.estimate import Job
from taufit._inference.roots import Covariance, of_draws
from taufit._training.exact import with_rows_repeated

# A bootstrap's spread is withheld if fewer of its draws than this share have a solution.
_SOLVED_SHARE = 0.5


def by_bootstrap(job: Job, ways: list[Any], options: dict[str, Any]) -> tuple[Covariance, str]:
    """Return the covariance of the draws, and their description."""
    model, training, findings = job.model, job.training, job.findings
    # A cluster's copies are drawn together, so its weights can stay weights.
    if job.frequency and not ways:
        if model.effects:
            refuse("weight_type='frequency'", "with fixed effects and se='boot' but no cluster")
        training = with_rows_repeated(model, training, "boot")
    options = {"draws": 200, "kind": "exponential", "seed": None} | options
    cluster = ways[0] if ways else None
    with silenced(BootstrapWarning):
        boot = resample(
            model, training, cluster=cluster, threads=job.threads, progress=job.progress, **options
        )
    draws = boot.draws.reshape(-1, *model.coef.shape)
    covariance = of_draws(draws)
    failure = (
        "do not identify it" if model.unidentified else "have no solution; use kind='exponential'"
    )
    for k, solved in enumerate(np.count_nonzero(~np.isnan(draws[..., 0]), axis=0)):
        if solved < max(_SOLVED_SHARE * len(draws), 2):
            findings.withhold(k, None, f"most draws {failure}")
        elif solved < len(draws):
            findings.caution(k, f"{len(draws) - solved:,} draws without a solution are left out")
        # Draws that differ by rounding alone.
        still = lengths(covariance.roots[k]) <= 1e-14 * np.abs(model.coef[k])
        findings.withhold(k, still, "it is the same in every draw")
    return covariance, f"{boot.kind} bootstrap, {len(draws):,} draws, seed {boot.seed}"
