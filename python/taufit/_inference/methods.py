"""From the options of ``fit.summary`` to a `Summary`, by each method."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_choice, as_flag, as_level
from taufit._base.progress import reporting
from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats
from taufit._base.warnings import InferenceWarning, warn
from taufit._inference.bands import critical_value
from taufit._inference.clustering import as_clusters, clustered, require_clusters, require_spread
from taufit._inference.direct import directly
from taufit._inference.doubts import Findings
from taufit._inference.estimate import Errors, Intervals, Job
from taufit._inference.rank import rank_intervals
from taufit._inference.resampled import by_bootstrap
from taufit._inference.roots import Covariance, of_independent_rows
from taufit._inference.sandwich import breads, check_groups, check_panel, check_rows
from taufit._inference.summary import Summary
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.exact import with_rows_repeated
from taufit._training.sums import Groups

_BANDWIDTHS = {"hall-sheather": "Hall-Sheather", "bofinger": "Bofinger"}
_WITHIN_KERNEL = "kernel sandwich within fixed effects"


class _Method(NamedTuple):
    # The core's name for its estimate of the density.
    density: str
    title: str
    options: tuple[str, ...]


_METHODS = {
    "nid": _Method("quotient", "Hendricks-Koenker sandwich", ("bandwidth", "cluster")),
    "iid": _Method("common", "Koenker-Bassett, equal spread", ("bandwidth",)),
    "ker": _Method("normal", "Powell kernel sandwich", ("bandwidth", "cluster")),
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
    estimate = _by_draws_alone if training.methods == ("boot",) else _by_sandwich
    errors, codes = directly(job, request.se, dict(request.options)) or estimate(
        job, request.se, dict(request.options)
    )
    if reasons := findings.reasons()[known:]:
        warn(InferenceWarning(" ".join(reasons)))
    return Summary(model, training, errors, losses, codes)


def _checked(job: Job, name: str, options: dict[str, Any]) -> list[Any]:
    """Raise unless the method takes these options and this fit. Return the clustering variables."""
    if unused := sorted(options.keys() - _METHODS[name].options):
        raise ValueError(f"{unused[0]} does not apply to se={name!r}")
    if name not in job.training.methods:
        job.training.refuse(f"se={name!r}")
    if len(job.model.aliased) == job.model.coef.shape[1]:
        if job.model.effects:
            raise ValueError("the fixed effects leave no coefficient to summarize")
        raise ValueError("every column of X is zero, so there is no coefficient to summarize")
    if "cluster" not in options:
        return []
    ways = as_clusters(options.pop("cluster"), job.model.schema.rows)
    if name == "boot" and len(ways) > 1:
        raise ValueError("se='boot' takes one clustering variable; two need se='ker' or 'nid'")
    return ways


def _default_method(training: Training, groups: Groups | None, is_clustered: bool) -> str:
    # Refits all but meet at the rows of short groups.
    if training.equalised or groups is None or groups.short_panel:
        return "ker"
    # A kernel's window narrows as a row's weight grows, so it misses those that count most.
    has_equal_weights = groups.effective_rows >= (1 - 1e-9) * groups.rows
    return "ker" if is_clustered and has_equal_weights else "nid"


def _by_sandwich(job: Job, se: object, options: dict[str, Any]) -> tuple[Errors, Any]:
    """Estimate by any method, for a fit with sums. Those show where no method can be trusted."""
    model, training, findings = job.model, job.training, job.findings
    sums, groups = training.sums(job.frequency, job.threads), None
    job = job._replace(frequency=sums.frequency)
    if se is None:
        name = _default_method(training, groups := sums.groups(), "cluster" in options)
    else:
        name = as_choice(se, "se", tuple(_METHODS))
    ways = _checked(job, name, options)
    rule = as_choice(options.pop("bandwidth", "hall-sheather"), "bandwidth", tuple(_BANDWIDTHS))
    density, title, _ = _METHODS[name]
    if name == "ker" and (model.effects or ways or training.equalised):
        density = "uniform"
        title = _WITHIN_KERNEL if model.effects else "Parente-Santos Silva kernel sandwich"
    elif name == "nid" and se is None:
        density = "checked quotient"

    progress = False if density == "unit" else job.progress
    with reporting(progress, len(model.levels), "level") as report:
        sandwich = sums.sandwich(density, rule == "bofinger", report)
    check_rows(sandwich, findings)
    if sandwich.density != density:
        name, title = "ker", _WITHIN_KERNEL
        findings.caution(None, "the groups are too short for se='nid', so the kernel was used")
    if sandwich.group_length is not None:
        check_panel(sandwich.group_length, findings)
    inverses = breads(sandwich, findings)

    # With fixed effects, each row is a cluster unless there are others.
    scores = None
    if ways or (model.effects and name != "boot"):
        scores = sums.scores(sandwich, ways or [None])
        if ways:
            require_clusters(scores.counts, findings)
        require_spread(scores, "clusters" if ways else "rows", findings)
    counts = tuple(scores.counts) if scores and ways else ()
    df = _degrees_of_freedom(model, sandwich.rows, counts)

    intervals = bandwidth = None
    if name == "rank":
        iid = as_flag(options.get("iid", True), "iid")
        title += ", equal spread" if iid else ", unequal spread"
        covariance, intervals = _by_ranks(job, iid, df, sandwich.directions)
    elif name == "boot":
        covariance, title = by_bootstrap(job, ways, options)
    else:
        title += f", {_BANDWIDTHS[rule]} bandwidth"
        bandwidth = [level.bandwidth for level in sandwich.levels]
        if name != "iid" and (groups := groups or sums.groups()):
            check_groups(groups, sandwich, findings)
        if scores is None:
            covariance = of_independent_rows(inverses, model.levels)
        else:
            covariance = clustered(inverses, scores, sandwich.rows, findings)
    errors = Errors(
        se=name,
        description=title,
        covariance=covariance,
        findings=findings,
        confidence=job.confidence,
        observations=sandwich.rows,
        df=df,
        intervals=intervals,
        bandwidth=bandwidth,
        clusters=counts,
        weights=("frequency" if sums.frequency else "sampling") if sums.weighted else None,
    )
    return errors, scores.codes if scores and ways else ()


def _by_draws_alone(job: Job, se: object, options: dict[str, Any]) -> tuple[Errors, Any]:
    """Estimate by the bootstrap, for an estimator that can only be refitted."""
    training, findings = job.training, job.findings
    ways = _checked(job, "boot" if se is None else as_choice(se, "se", tuple(_METHODS)), options)
    weights = training.rows("fit.summary").weights
    if job.frequency and weights is not None:
        training.refuse("weight_type='frequency'")
    used = np.ones(job.model.schema.rows, np.bool_) if weights is None else weights > 0
    codes = tuple(training.labels(way, "cluster")[0] for way in ways)
    if counts := tuple(len(np.unique(own[used])) for own in codes):
        require_clusters(list(counts), findings)
    covariance, title = by_bootstrap(job._replace(frequency=False), ways, options)
    errors = Errors(
        se="boot",
        description=title,
        covariance=covariance,
        findings=findings,
        confidence=job.confidence,
        observations=int(used.sum()),
        df=_degrees_of_freedom(job.model, int(used.sum()), counts),
        clusters=counts,
        weights=None if weights is None else "sampling",
        censored_rows=training.censored_rows,
    )
    return errors, codes


def _degrees_of_freedom(model: Model, observations: int, clusters: tuple[int, ...]) -> int:
    return max(min(clusters) - 1 if clusters else observations - model.rank, 1)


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
