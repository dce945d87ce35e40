"""Bootstrap draws and summaries of a censored quantile regression."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.clusters import require_clusters
from taufit._inference.errors import Errors
from taufit._inference.findings import InferenceWarning
from taufit._inference.methods import spread_of_draws
from taufit._inference.summary import Summary
from taufit._input.arguments import as_choice, as_count, as_flag, as_level, as_seed
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.bootstrap import Bootstrap, BootstrapWarning

if TYPE_CHECKING:
    from taufit._censored.result import CensoredFit


class CensoredBootstrap(Bootstrap):
    """The draws of `CensoredFit.bootstrap`; see `Bootstrap`.

    ``lost_rank`` counts the draws that do not identify a level that the fit does.
    """

    # The rows of positive weight, and the clusters that have one.
    _sizes: tuple[int, int | None]

    def warned(self) -> Self:
        """Warn the caller's caller of draws that failed."""
        if self._lost_rank:
            warnings.warn(self._failures(), BootstrapWarning, stacklevel=3)
        return self

    def _failures(self) -> str:
        counts = f"{self._lost_rank:,} of {len(self._draws):,} draws"
        return f"{counts} do not identify a level; they are NaN there and are left out"


class CensoredSummary(Summary):
    """The summary of a `CensoredFit`; see `Summary`."""

    _fit: "CensoredFit"
    # The censored rows of zero weight, which the fit counts and a summary does not.
    _unused = 0

    @property
    def censored_rows(self) -> int:
        """The number of the `rows` that are censored."""
        return self._fit.censored_rows - self._unused

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "pointwise",
        least_squares: bool = False,
        ax: Any = None,
    ) -> NDArray[Any]:
        """Draw each coefficient against tau, as `Summary.plot` does, but without least squares."""
        if as_flag(least_squares, "least_squares"):
            raise ValueError("least_squares does not apply to a censored fit: censoring biases it")
        return super().plot(terms, band=band, least_squares=False, ax=ax)


def resample(
    fit: "CensoredFit",
    draws: object,
    kind: object,
    cluster: Any,
    seed: object,
    threads: object,
    progress: object,
) -> CensoredBootstrap:
    """Check the options and draw."""
    count, key = as_count(draws, "draws", 2), as_seed(seed)
    name = as_choice(kind, "kind", ("exponential", "pairs"))
    workers = fit._workers(threads)
    data, censoring = fit._training_rows("bootstrap")
    codes, labels = None, None
    if cluster is not None:
        codes, labels = fit._labels_of(data, cluster, "cluster")
    out = allocate((count, *fit._coef.shape), "the draws")
    rows = data.x.values, data.y, data.weights, fit._intercept
    fitted = fit._levels, fit._coef, fit._checksum
    try:
        with reporting(progress, count, "draw") as report:
            scheme = name, codes, key
            _core.bootstrap_censored(*rows, censoring, fitted, scheme, out, workers, report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    failed = int(np.isnan(out[:, fit._known, 0]).any(axis=1).sum())
    boot = CensoredBootstrap(fit, out, (name, key, labels), (failed, 0))
    used = np.ones(fit.rows, np.bool_) if data.weights is None else data.weights > 0
    boot._sizes = int(used.sum()), None if codes is None else len(np.unique(codes[used]))
    return boot


def summarize(
    fit: "CensoredFit", se: object, level: object, options: tuple[Any, ...]
) -> CensoredSummary:
    """Summarize `resample` with these ``options``. Warnings point at the caller's caller."""
    as_choice(se, "se", ("boot",))
    confidence, (data, censoring) = as_level(level, "level"), fit._training_rows("summary")
    weights = data.weights
    boot, findings = resample(fit, *options), fit._findings()
    (rows, clusters), known = boot._sizes, len(findings.reasons())
    if clusters is not None:
        require_clusters([clusters], findings)
    covariance = spread_of_draws(boot._draws, fit._coef, findings, "most draws do not identify it")
    title = f"{boot.kind} bootstrap, {len(boot._draws):,} draws, seed {boot.seed}"
    errors = Errors("boot", title, covariance, weights=None if weights is None else "sampling")
    errors.clusters = () if clusters is None else (clusters,)
    df = max(rows - fit._rank if clusters is None else clusters - 1, 1)
    if reasons := findings.reasons()[known:]:
        warnings.warn(" ".join(reasons), InferenceWarning, stacklevel=3)
    summary = CensoredSummary(fit, errors, findings, (rows, df), confidence)
    if weights is not None:
        summary._unused = int(np.count_nonzero(censoring.censored & (weights == 0)))
    return summary
