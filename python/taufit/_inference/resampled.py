"""Standard errors from refits under other weights."""

from typing import Any

import numpy as np

from taufit._base.refusal import refuse
from taufit._base.stepwise import lengths
from taufit._base.types import Floats
from taufit._base.warnings import BootstrapWarning, silenced
from taufit._inference.bootstrap import Bootstrap, resample
from taufit._inference.estimate import Errors, Grouping, Job, kind_of_weights
from taufit._inference.roots import Covariance, of_draws
from taufit._training.exact import with_rows_repeated
from taufit._training.memory import totals

# A bootstrap's spread is withheld if fewer of its draws than this share have a solution.
_SOLVED_SHARE = 0.5
# With fewer blocks in the data than this, intervals cover noticeably too little.
_FEW_BLOCKS = 10
# Likewise with fewer rows in the tail than this for each coefficient.
_TAIL_ROWS = 5


def by_bootstrap(job: Job, ways: list[Any], options: dict[str, Any]) -> tuple[Covariance, str]:
    """Return the covariance of the draws, and their description."""
    model, training = job.model, job.training
    # A cluster's copies are drawn together, so its weights can stay weights.
    if job.frequency and not ways:
        if model.effects:
            refuse("weight_type='frequency'", "with fixed effects and se='boot' but no cluster")
        training = with_rows_repeated(model, training, "boot")
    boot = quiet_draws(job._replace(training=training), ways[0] if ways else None, options)
    return spread_of(job, boot), described(boot)


def by_blocks(job: Job, options: dict[str, Any]) -> tuple[Errors, Grouping]:
    """Estimate by the block bootstrap. With clusters, the blocks are runs of those."""
    require_sampling_weights(job, "kind='block'")
    cluster = options.pop("cluster", None)
    boot = quiet_draws(job, cluster, options)
    assert boot.block is not None
    codes = () if cluster is None else (job.training.labels(cluster, "cluster")[0],)
    counts = () if boot.clusters is None else (len(boot.clusters),)
    units = min(counts, default=job.model.schema.rows)
    if units < _FEW_BLOCKS * boot.block:
        few = f"the data hold only about {units / boot.block:.0f} blocks"
        job.findings.caution(None, f"the errors may be too small: {few}")
    # Blocks count as clusters do, which gives about the fixed-b critical values.
    spreads = units // boot.block - 1, len(boot.draws) - 1
    errors = errors_of(job, "boot", described(boot), spread_of(job, boot), spreads)
    # The variance of a sum of blocks has Bartlett's weights.
    return errors._replace(clusters=counts), Grouping(codes, lags=boot.block - 1)


def quiet_draws(job: Job, cluster: Any, options: dict[str, Any]) -> Bootstrap:
    """Return the bootstrap of a summary, which reports failed draws in its own notes."""
    options = {"draws": 200, "kind": "exponential", "seed": None} | options
    with silenced(BootstrapWarning):
        return resample(
            job.model,
            job.training,
            cluster=cluster,
            threads=job.threads,
            progress=job.progress,
            **options,
        )


def described(boot: Bootstrap) -> str:
    """Return what repeats a bootstrap, for the heading of a table."""
    blocks = "" if boot.block is None else f", blocks of {boot.block:,}"
    return f"{boot.kind} bootstrap, {len(boot.draws):,} draws{blocks}, seed {boot.seed}"


def spread_of(job: Job, boot: Bootstrap) -> Covariance:
    """Return the covariance of the draws, having checked it."""
    draws = boot.draws.reshape(-1, *job.model.coef.shape)
    covariance = of_draws(draws)
    check_refits(job, draws, covariance, "draw", "; use kind='exponential'" * (not boot.block))
    return covariance


def check_refits(job: Job, draws: Floats, covariance: Covariance, noun: str, advice: str) -> None:
    """Record the refits without a solution, and the coefficients that no refit moves."""
    model, findings = job.model, job.findings
    failure = "do not identify it" if model.unidentified else f"have no solution{advice}"
    for k, solved in enumerate(np.count_nonzero(~np.isnan(draws[..., 0]), axis=0)):
        if solved < max(_SOLVED_SHARE * len(draws), 2):
            findings.withhold(k, None, f"most {noun}s {failure}")
        elif solved < len(draws):
            findings.caution(k, f"{len(draws) - solved:,} {noun}s without a solution are left out")
        # Draws that differ by rounding alone.
        still = lengths(covariance.roots[k]) <= 1e-14 * np.abs(model.coef[k])
        findings.withhold(k, still, f"it is the same in every {noun}")


def require_sampling_weights(job: Job, what: str) -> None:
    """Raise if the rows have weights that count observations."""
    if job.frequency and job.training.rows("fit.summary").weights is not None:
        refuse("weight_type='frequency'", f"with {what}, which takes each row as one observation")


def errors_of(
    job: Job, se: str, description: str, covariance: Covariance, spreads: tuple[int, ...] = ()
) -> Errors:
    """Return the errors of rows in memory. ``spreads`` limit their degrees of freedom."""
    data = job.training.rows("fit.summary")
    total, weighted = totals(data), data.weights is not None
    observations = round(total.weight) if job.frequency else total.rows
    for k, tau in enumerate(job.model.levels):
        if observations * min(tau, 1 - tau) < _TAIL_ROWS * len(job.model.names):
            job.findings.caution(k, "the errors are rough: too few rows lie in the tail")
    return Errors(
        se=se,
        description=description,
        covariance=covariance,
        findings=job.findings,
        confidence=job.confidence,
        observations=observations,
        df=max(min((observations - job.model.rank, *spreads)), 1),
        weights=kind_of_weights(weighted, job.frequency),
        censored_rows=job.training.censored_rows,
        spreads=spreads,
    )
