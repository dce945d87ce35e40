"""From the options of `QuantileFit.summary` to a `Summary`, by each method."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit._inference.bands import critical_value
from taufit._inference.choice import BANDWIDTHS, choose
from taufit._inference.clusters import Clustered
from taufit._inference.covariance import Array, Bridge, Draws, Separate, lengths, unit_rows
from taufit._inference.effects import EffectsSums
from taufit._inference.errors import Errors
from taufit._inference.findings import Findings, InferenceWarning
from taufit._inference.frequency import with_rows_repeated
from taufit._inference.rank import rank_intervals
from taufit._inference.sandwich import Sandwich
from taufit._inference.summary import Summary
from taufit._input.arguments import as_choice, as_flag, as_level
from taufit._quantile.bootstrap import BootstrapWarning
from taufit._warnings import silenced

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# A bootstrap's spread is withheld if fewer of its draws than this share have a solution.
_SOLVED_SHARE = 0.5


@dataclass
class _Job:
    """One fit, with what every method needs to know of it."""

    fit: "QuantileFit"
    sandwich: Sandwich
    findings: Findings
    level: float
    df: int
    frequency: bool
    threads: int | None
    progress: Any


def summarize(
    fit: "QuantileFit",
    se: object,
    level: object,
    weight_type: object,
    threads: object,
    progress: object,
    **options: Any,
) -> Summary:
    """Check the options and estimate. Warnings point at the caller's caller."""
    meaning = as_choice(weight_type, "weight_type", ("sampling", "frequency"))
    confidence = as_level(level, "level")
    workers = fit._workers(threads)
    sums = (EffectsSums if fit.effects else fit._sums)(fit, meaning == "frequency", workers)
    frequency = sums.frequency
    name, title, density, rule, ways, given = choose(fit, sums, se, options)

    settings = density, rule == "bofinger", frequency
    sandwich = sums.sandwich(fit, settings, workers, False if density == "unit" else progress)
    findings = Findings(fit._levels, fit.names, fit.aliased)
    breads = sandwich.breads(findings)
    counts: list[int] = []
    df = max(sandwich.rows - fit._rank, 1)
    name, title = sandwich.substitute or (name, title)
    if ways or (sums.by_rows and name != "boot"):
        scores = sums.scores(fit, sandwich, ways or [None], (frequency, workers), findings)
    if ways:
        counts, df = scores.counts, max(min(scores.counts) - 1, 1)
    job = _Job(fit, sandwich, findings, confidence, df, frequency, workers, progress)
    if name == "rank":
        errors = _by_ranks(job, as_flag(given.get("iid", True), "iid"), title)
    elif name == "boot":
        errors = _by_bootstrap(job, ways, given)
    else:
        title += f", {BANDWIDTHS[rule]} bandwidth"
        if name != "iid":
            sums.check_groups(sandwich.bandwidth, findings)
        if ways or sums.by_rows:
            errors = Errors(name, title, Clustered(breads, scores, sandwich.rows, findings))
        else:
            errors = Errors(name, title, Bridge(breads, fit._levels))
        errors.bandwidth = sandwich.bandwidth
    errors.clusters, errors.ways = tuple(counts), scores.codes if ways else ()
    errors.weights = meaning if sums.weighted else None

    summary = Summary(fit, errors, findings, (sandwich.rows, df), confidence)
    if reasons := findings.reasons():
        warnings.warn(" ".join(reasons), InferenceWarning, stacklevel=3)
    return summary


def _by_ranks(job: _Job, iid: bool, title: str) -> Errors:
    fit = with_rows_repeated(job.fit, "rank") if job.frequency else job.fit
    if job.findings.missing.all():
        lower = upper = p_value = np.full(fit._coef.shape, np.nan)
    else:
        lower, upper, p_value = rank_intervals(fit, job.level, iid, job.threads, job.progress)
    for k, point in enumerate(lower == upper):
        job.findings.withhold(k, point, "a point mass at the quantile leaves its interval no width")
    for k in np.flatnonzero(np.isinf(upper - lower).any(axis=1)).tolist():
        job.findings.caution(k, "some intervals are unbounded: the rank test is too weak")
    widths = (upper - lower) / (2 * critical_value(job.level, job.df))
    roots = unit_rows(job.sandwich.directions)[0] * np.nan_to_num(widths, posinf=0.0)[..., None]
    reason = "se='rank' gives intervals alone: use another se, or nested_test(..., test='rank')"
    title += ", equal spread" if iid else ", unequal spread"
    return Errors("rank", title, Separate(roots, reason), (widths, lower, upper, p_value))


def _by_bootstrap(job: _Job, ways: list[Any], options: dict[str, Any]) -> Errors:
    fit, cluster = job.fit, ways[0] if ways else None
    # A cluster's copies are drawn together, so its weights can stay weights.
    if job.frequency and not ways:
        fit = with_rows_repeated(fit, "boot")
    with silenced(BootstrapWarning):
        boot = fit.bootstrap(cluster=cluster, threads=job.threads, progress=job.progress, **options)
    draws, advice = boot._draws, "most draws have no solution; use kind='exponential'"
    covariance = spread_of_draws(draws, fit._coef, job.findings, advice)
    title = f"{boot.kind} bootstrap, {len(draws):,} draws, seed {boot.seed}"
    return Errors("boot", title, covariance)


def spread_of_draws(draws: Array, coef: Array, findings: Findings, reason: str) -> Draws:
    """Return the draws' covariance. A level with too few draws is withheld for this ``reason``."""
    covariance = Draws(draws)
    for k, solved in enumerate(np.count_nonzero(~np.isnan(draws[..., 0]), axis=0)):
        if solved < max(_SOLVED_SHARE * len(draws), 2):
            findings.withhold(k, None, reason)
        elif solved < len(draws):
            findings.caution(k, f"{len(draws) - solved:,} draws without a solution are left out")
        # Draws that differ by rounding alone.
        still = lengths(covariance.roots[k]) <= 1e-14 * np.abs(coef[k])
        findings.withhold(k, still, "it is the same in every draw")
    return covariance
