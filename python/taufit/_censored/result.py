"""The result of a censored quantile regression."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._censored.censoring import TITLES, Censoring
from taufit._censored.inference import CensoredBootstrap, CensoredSummary, resample, summarize
from taufit._inference.findings import Findings
from taufit._input.data import Data, Table
from taufit._memory import allocate
from taufit._quantile.display import aligned
from taufit._quantile.model import LinearModel
from taufit._quantile.prediction import predict
from taufit._report.subject import response_name

Solution = tuple[NDArray[np.float64], list[float], list[int], float | None, int]


class CensoredFit(LinearModel):
    """A censored quantile regression, as `censored_quantile_regression` returns it.

    Shapes are given for one level, with p coefficients. With a sequence of k levels, each result
    gains a leading axis of length k. At a level that is not `identified`, all results are NaN.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> top_coded = np.minimum(engel.target, 800)
    >>> fit = tf.censored_quantile_regression(engel.data, top_coded, upper=800)
    >>> fit.method, fit.identified, fit.coef[1].round(1).item()
    ('powell', True, 0.6)
    """

    def __init__(
        self,
        training: tuple[Data, Censoring],
        levels: list[float],
        single: bool,
        intercept: bool,
        threads: int | None,
        solution: Solution,
    ) -> None:
        data, censoring = training
        self._training: tuple[Data, Censoring] | None = training
        coef, self._losses, self._aliased, self._bandwidth, self._checksum = solution
        self._coef = coef.reshape(len(levels), -1)
        self._levels, self._single, self._intercept = levels, single, intercept
        self._column_names, self._rows, self._threads = data.x.names, len(data.y), threads
        self._method, self._has_limits = censoring.method, censoring.has_limits
        self._censored_rows = int(np.count_nonzero(censoring.censored))
        self._response = response_name(data.given_y)
        self._title = f"Censored quantile regression ({TITLES[self._method]})"

    @property
    def method(self) -> str:
        """The estimator; never "auto"."""
        return self._method

    @property
    def identified(self) -> Any:
        """Whether the data determines the coefficients at the level, as a bool."""
        return self._each_level(self._known.tolist())

    @property
    def loss(self) -> Any:
        """Powell's objective: the weighted check loss of the fit brought within the limits.

        None under random censoring, whose estimators minimise no one function.
        """
        return self._each_level(self._losses) if self._has_limits else None

    @property
    def censored_rows(self) -> int:
        """The number of rows that are censored."""
        return self._censored_rows

    @property
    def bandwidth(self) -> float | None:
        """The half-width of the kernel of "wang-wang", in standard deviations; None without one."""
        return self._bandwidth

    def predict(self, X: Any, *, rearrange: bool = True) -> NDArray[np.float64]:
        """Return the fitted quantiles of the uncensored response; see `QuantileFit.predict`.

        They can lie beyond the limits. Those of the response as it is seen are these, clipped.
        """
        known = self._known
        levels = [tau for tau, kept in zip(self._levels, known, strict=True) if kept]

        def compute(x: Table) -> NDArray[np.float64]:
            out = allocate((x.rows, len(known)), "the predictions")
            out.fill(np.nan)
            if levels:
                model = self._coef[known], self._intercept, levels
                out[:, known] = predict(x, *model, rearrange, self._threads)
            return out

        return self._at_rows(X, compute)

    def bootstrap(
        self,
        draws: int = 200,
        kind: str = "exponential",
        cluster: Any = None,
        seed: "int | np.random.Generator | None" = None,
        *,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> CensoredBootstrap:
        """Repeat the estimator with random weights. All levels share each draw.

        Parameters
        ----------
        kind : {"exponential", "pairs"}, default "exponential"
            Random weights, or resampling with replacement.
        draws, cluster, seed, threads, progress
            As in `QuantileFit.bootstrap`.

        Raises
        ------
        ValueError
            If the training arrays have changed, or the fit was unpickled.

        Warns
        -----
        BootstrapWarning
            If some draws do not identify a level that the fit does. They are NaN there.
        """
        return resample(self, draws, kind, cluster, seed, threads, progress).warned()

    def summary(
        self,
        se: str = "boot",
        cluster: Any = None,
        level: float = 0.95,
        *,
        draws: int = 200,
        kind: str = "exponential",
        seed: "int | np.random.Generator | None" = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> CensoredSummary:
        """Estimate standard errors, confidence intervals and p-values by the bootstrap.

        Weights count as sampling weights: each row is one observation.

        Parameters
        ----------
        se : {"boot"}, default "boot"
        level : float, default 0.95
            The confidence level.
        cluster, draws, kind, seed, threads, progress
            As in `bootstrap`.

        Warns
        -----
        InferenceWarning
            If errors cannot be estimated at a level that is identified. ``notes`` says why.
        """
        return summarize(self, se, level, (draws, kind, cluster, seed, threads, progress))

    def plot(
        self, terms: Any = None, *, band: str | None = "pointwise", ax: Any = None, **options: Any
    ) -> NDArray[Any]:
        """Draw each coefficient against tau: `Summary.plot` of ``summary(**options)``."""
        return self.summary(**options).plot(terms, band=band, ax=ax)

    def __repr__(self) -> str:
        table = self._printed({"loss": (self._losses, ".6g")} if self._has_limits else {})
        title = f"CensoredFit: {self._rows:,} rows, {self._censored_rows:,} censored"
        title += f" ({self._incomplete_rows:,} incomplete dropped)" * bool(self._incomplete_rows)
        title += f", method {self._method!r}"
        lines = [title, *self._subject(), *aligned(table), *self._unidentified()]
        return "\n".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_training": None, "_source": None}

    @property
    def _known(self) -> NDArray[np.bool_]:
        known: NDArray[np.bool_] = ~np.isnan(self._coef[:, 0])
        return known

    def _findings(self) -> Findings:
        """Return findings that withhold the levels that are not identified."""
        cause = (
            "too few rows have it within their limits"
            if self._has_limits
            else "for some x it lies beyond the events that were seen"
        )
        findings = Findings(self._levels, self.names, self.aliased)
        for k in np.flatnonzero(~self._known).tolist():
            findings.exclude(k, f"the quantile is not identified: {cause}")
        return findings

    def _unidentified(self) -> list[str]:
        return [] if self._known.all() else self._findings().reasons()

    def _training_rows(self, what: str) -> tuple[Data, Censoring]:
        if self._training is None:
            raise ValueError(
                f"fit.{what} needs the training rows, which a pickled fit does not hold; save the "
                "result itself, or fit again"
            )
        return self._training
