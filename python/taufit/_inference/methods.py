"""From the options of ``fit.summary`` to a `Summary`, by each method."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_choice, as_count, as_flag, as_level
from taufit._base.progress import reporting
from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats
from taufit._base.warnings import InferenceWarning, warn
from taufit._inference import deferred, smoothed
from taufit._inference.bands import critical_value
from taufit._inference.clustering import (
    as_clusters,
    clustered,
    require_clusters,
    require_spread,
    small_sample_factor,
)
from taufit._inference.direct import directly
from taufit._inference.doubts import Findings
from taufit._inference.estimate import Errors, Grouping, Intervals, Job, kind_of_weights
from taufit._inference.influence import spread_of_influence
from taufit._inference.rank import rank_intervals
from taufit._inference.resampled import by_bootstrap
from taufit._inference.roots import Covariance, of_independent_rows
from taufit._inference.sandwich import BANDWIDTHS, breads, check_rows
from taufit._inference.summary import Summary
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.exact import with_rows_repeated
from taufit._training.influence import Influenced, InfluenceScores
from taufit._training.sums import Dependence, Scores, Smoothed, require_whole


class _Method(NamedTuple):
    # The core's name for its estimate of the density, if that is not the default one.
    density: str | None
    title: str
    options: tuple[str, ...]


_METHODS = {
    "smooth": _Method(None, "smoothed kernel sandwich", ("cluster", "strata")),
    "hac": _Method(None, "smoothed kernel sandwich", ("lags",)),
    "nid": _Method("quotient", "Hendricks-Koenker sandwich", ("bandwidth", "cluster", "strata")),
    "iid": _Method("common", "Koenker-Bassett, equal spread", ("bandwidth",)),
    "ker": _Method("normal", "Powell kernel sandwich", ("bandwidth", "cluster", "strata")),
    "rank": _Method("unit", "rank-score inversion", ("iid",)),
    "boot": _Method("unit", "bootstrap", ("cluster", "draws", "kind", "seed")),
}


class Request(NamedTuple):
    """The arguments of ``fit.summary``. ``options`` has those of particular methods, if given."""

    se: object
    level: object
    weight_type: object
    threads: object
    progress: object
    options: dict[str, Any]


def summarize(
    model: Model, training: Training, losses: list[float] | None, request: Request
) -> Summary:
    """Check the options and estimate. ``losses`` are the fit's, if it has a goodness of fit."""
    meaning = as_choice(request.weight_type, "weight_type", ("sampling", "frequency"))
    findings = Findings.of(model)
    known = len(findings.reasons())
    job = Job(
        model=model,
        training=training,
        findings=findings,
        confidence=as_level(request.level, "level"),
        frequency=meaning == "frequency",
        threads=training.workers(request.threads),
        progress=request.progress,
    )
    options = dict(request.options)
    errors, grouping = directly(job, request.se, options) or _by_name(job, request.se, options)
    if doubts := findings.warnings()[known:]:
        warn(InferenceWarning(" ".join(doubts)))
    return Summary(model, training, errors, losses, grouping)


def _by_name(job: Job, se: object, options: dict[str, Any]) -> tuple[Errors, Grouping]:
    """Return the errors by one of `_METHODS`, and how the rows depend on each other."""
    default = "boot" if job.training.methods == ("boot",) else "smooth"
    name = default if se is None else as_choice(se, "se", (*_METHODS, "stata"))
    dependence = _checked(job, name, options)
    if reason := job.training.doubt(dependence):
        job.findings.doubt(None, None, reason)
    if name == "boot" and ("ker" not in job.training.methods or job.model.effects):
        return _by_draws_alone(job, dependence.ways, options)
    if isinstance(job.training, Influenced):
        return _by_influence(job, job.training, name, dependence)
    if _METHODS[name].density is None or job.model.effects:
        return _by_smoothing(job, name, dependence)
    return _by_classical(job, name, dependence, options)


def _checked(job: Job, name: str, options: dict[str, Any]) -> Dependence:
    """Raise unless the method takes these options and this fit. Take out those on dependence."""
    if unused := sorted(options.keys() - _METHODS[name].options):
        raise ValueError(f"{unused[0]} does not apply to se={name!r}")
    if job.model.effects and "bandwidth" in options:
        raise ValueError("bandwidth does not apply with fixed effects, where each row has its own")
    # Wherever there is a kernel sandwich, there is the smoothed one.
    if not {name, name if _METHODS[name].density else "ker"} & set(job.training.methods):
        job.training.refuse(f"se={name!r}")
    if len(job.model.aliased) == job.model.coef.shape[1]:
        if job.model.effects:
            raise ValueError("the fixed effects leave no coefficient to summarize")
        raise ValueError("every column of X is zero, so there is no coefficient to summarize")
    rows = job.model.schema.rows
    ways = as_clusters(options.pop("cluster"), rows) if "cluster" in options else []
    if name == "boot" and len(ways) > 1:
        raise ValueError("se='boot' takes one clustering variable; two need a sandwich")
    if (strata := options.pop("strata", None)) is not None and len(ways) > 1:
        raise ValueError("strata go with one clustering variable, not two")
    lags = as_count(options.pop("lags"), "lags", 0) if "lags" in options else None
    if lags is not None and lags >= rows:
        raise ValueError(f"lags must be fewer than the {rows:,} rows, not {lags:,}")
    return Dependence(ways, strata, name == "hac", lags)


def _by_smoothing(job: Job, name: str, dependence: Dependence) -> tuple[Errors, Grouping]:
    """Estimate by the default sandwich, whose densities are the only ones with fixed effects."""
    model, findings = job.model, job.findings
    sums = job.training.sums(job.frequency, job.threads)
    with reporting(job.progress, len(model.levels), "level") as report:
        found = sums.smoothed(dependence, report)
    scores = sums.scores(found.scoring, dependence) if dependence.needs_scores else None
    smoothed.check(found, scores, findings)
    title = _METHODS["smooth"].title + " within fixed effects" * bool(model.effects)
    title += ", equal spread" * (name == "iid")
    title += _lags(scores, dependence)
    rows, counts = round(found.rows), tuple(scores.counts if scores else ())
    sandwich: Any = smoothed if type(found) is Smoothed else deferred
    errors = Errors(
        se=name,
        description=title + _strata(scores),
        covariance=sandwich.covariance_of(found, scores, findings, name == "iid"),
        findings=findings,
        confidence=job.confidence,
        observations=rows,
        df=_degrees_of_freedom(model, rows, counts, scores.strata if scores else 0),
        clusters=counts,
        weights=kind_of_weights(sums.weighted, sums.frequency),
        noise=sandwich.noise_of(found, scores, model.levels),
    )
    return errors, _grouping(job, dependence, scores)


def _by_influence(
    job: Job, training: Influenced, name: str, dependence: Dependence
) -> tuple[Errors, Grouping]:
    """Estimate from the rows' influences, which the estimator supplies."""
    weighted = training.data.weights is not None
    scores = InfluenceScores(training, dependence, job.frequency and weighted)
    spread = spread_of_influence(training, scores, job.findings)
    rows, counts = round(scores.copies.sum()), tuple(scores.counts)
    errors = Errors(
        se=name,
        description="influence functions" + _lags(scores, dependence) + _strata(scores),
        covariance=spread.covariance,
        findings=job.findings,
        confidence=job.confidence,
        observations=rows,
        df=_degrees_of_freedom(job.model, rows, counts, scores.strata),
        clusters=counts,
        weights=kind_of_weights(weighted, job.frequency),
        noise=spread.noise,
    )
    return errors, _grouping(job, dependence, scores)


def _lags(scores: Scores | None, dependence: Dependence) -> str:
    if scores is None or not dependence.serial:
        return ""
    return f", Bartlett weights, {scores.lags:,} lag" + "s" * (scores.lags != 1)


def _grouping(job: Job, dependence: Dependence, scores: Scores | None) -> Grouping:
    if scores is None:
        return Grouping()
    strata = job.training.labels(dependence.strata, "strata")[0] if scores.strata else None
    return Grouping(scores.codes, strata, scores.lags if dependence.serial else None)


def _strata(scores: Scores | None) -> str:
    return f", {scores.strata:,} strata" if scores and scores.strata else ""


def _by_classical(
    job: Job, name: str, dependence: Dependence, options: dict[str, Any]
) -> tuple[Errors, Grouping]:
    """Estimate by a method that was asked for by name. The sums show where it is in doubt."""
    model, training, findings = job.model, job.training, job.findings
    sums, ways = training.sums(job.frequency, job.threads), dependence.ways
    job = job._replace(frequency=sums.frequency)
    rule = as_choice(options.pop("bandwidth", "hall-sheather"), "bandwidth", tuple(BANDWIDTHS))
    density, title, _ = _METHODS[name]
    assert density is not None
    if name == "ker" and (ways or training.equalised):
        density, title = "uniform", "Parente-Santos Silva kernel sandwich"

    progress = False if density == "unit" else job.progress
    with reporting(progress, len(model.levels), "level") as report:
        sandwich = sums.sandwich(density, rule == "bofinger", report)
    if sandwich.rows <= model.rank:
        findings.withhold(None, None, "every row lies on the fit")
    check_rows(sandwich, findings, findings.doubt)
    inverses = breads(sandwich, findings, findings.doubt, common=name == "iid")

    scores = sums.scores(sandwich.scoring, dependence) if dependence.needs_scores else None
    if scores and ways:
        require_clusters(scores.counts, findings)
        require_spread(scores, findings)
    rows, counts = round(sandwich.rows), tuple(scores.counts if scores else ())
    df = _degrees_of_freedom(model, rows, counts, scores.strata if scores else 0)

    intervals = bandwidth = None
    if name == "rank":
        iid = as_flag(options.get("iid", True), "iid")
        title += ", equal spread" if iid else ", unequal spread"
        covariance, intervals = _by_ranks(job, iid, df, sandwich.directions)
    elif name == "boot":
        covariance, title = by_bootstrap(job, ways, options)
    else:
        title += f", {BANDWIDTHS[rule]} bandwidth"
        bandwidth = [level.bandwidth for level in sandwich.levels]
        if scores is None:
            covariance = of_independent_rows(inverses, model.levels)
        else:
            inverses *= small_sample_factor(scores, rows, inverses.shape[2])
            covariance = clustered(inverses, scores, findings)
    errors = Errors(
        se=name,
        description=title + _strata(scores),
        covariance=covariance,
        findings=findings,
        confidence=job.confidence,
        observations=rows,
        df=df,
        intervals=intervals,
        bandwidth=bandwidth,
        clusters=counts,
        weights=kind_of_weights(sums.weighted, sums.frequency),
        spreads=(df,) * bool(ways) + _of_draws(covariance, rows, job.model.rank) * (name == "boot"),
    )
    return errors, _grouping(job, dependence, scores)


def _by_draws_alone(job: Job, ways: list[Any], options: dict[str, Any]) -> tuple[Errors, Grouping]:
    """Estimate by the bootstrap, for a fit that has no classical sums."""
    training, findings = job.training, job.findings
    weights = training.rows("fit.summary").weights
    job = job._replace(frequency=job.frequency and weights is not None)
    if job.frequency and not job.model.effects:
        training.refuse("weight_type='frequency'")
    if job.frequency:
        require_whole(weights)
    used = np.ones(job.model.schema.rows, np.bool_) if weights is None else weights > 0
    codes = tuple(training.labels(way, "cluster")[0] for way in ways)
    if counts := tuple(len(np.unique(own[used])) for own in codes):
        require_clusters(list(counts), findings)
    covariance, title = by_bootstrap(job, ways, options)
    rows = int(np.sum(weights if job.frequency and weights is not None else used, dtype=np.float64))
    df = _degrees_of_freedom(job.model, rows, counts, 0)
    errors = Errors(
        se="boot",
        description=title,
        covariance=covariance,
        findings=findings,
        confidence=job.confidence,
        observations=rows,
        df=df,
        clusters=counts,
        weights=kind_of_weights(weights is not None, job.frequency),
        censored_rows=training.censored_rows,
        spreads=(df,) * bool(ways) + _of_draws(covariance, rows, job.model.rank),
    )
    return errors, Grouping(codes)


def _of_draws(covariance: Covariance, rows: int, rank: int) -> tuple[int, ...]:
    """Return the degrees of freedom of the spread of some draws, and of the rows behind it.

    Refits move only among the rows near the fit, which are about as many as a kernel would hold.
    """
    return covariance.roots.shape[2] - 1, round(np.cbrt(float(rows) ** 2 * rank))


def _degrees_of_freedom(model: Model, rows: int, clusters: tuple[int, ...], strata: int) -> int:
    means = max(strata, 1)
    return max(min(clusters) - means if clusters else rows - model.rank - (means - 1), 1)


def _by_ranks(job: Job, iid: bool, df: int, directions: Floats) -> tuple[Covariance, Intervals]:
    model, training, findings = job.model, job.training, job.findings
    if job.frequency:
        training = with_rows_repeated(model, training, "rank")
    if findings.missing.all():
        lower = upper = p_value = np.full(model.coef.shape, np.nan)
    else:
        options = job.confidence, iid, job.threads, job.progress
        lower, upper, p_value = rank_intervals(model, training, *options)
    for k, point in enumerate(lower == upper):
        findings.withhold(k, point, "a point mass at the quantile leaves its interval no width")
    for k in np.flatnonzero(np.isinf(upper - lower).any(axis=1)).tolist():
        findings.caution(k, "some intervals are unbounded: the rank test is too weak")
    widths = (upper - lower) / (2 * critical_value(job.confidence, df))
    roots = unit_rows(directions)[0] * np.nan_to_num(widths, posinf=0.0)[..., None]
    reason = "se='rank' gives intervals alone: use another se, or nested_test(..., test='rank')"
    covariance = Covariance(roots, unlinked=reason, separate=True)
    return covariance, Intervals(widths, lower, upper, p_value)
