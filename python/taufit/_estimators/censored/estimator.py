"""Censored quantile regression."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.arguments import as_levels, as_threads
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._base.types import Floats
from taufit._base.warnings import IdentificationWarning, warn
from taufit._estimators.censored.censoring import TITLES, Arguments, Censoring
from taufit._fit.given import Given, read, warn_of_aliased
from taufit._fit.linear import LinearFit
from taufit._inference.doubts import Findings
from taufit._model.model import Model
from taufit._training.base import Scheme
from taufit._training.refitted import Refitted


class Censored(NamedTuple):
    """What a censored fit has beside its model; `CensoredFit` describes each field."""

    method: str
    loss: list[float] | None
    censored_rows: int
    bandwidth: float | None


@public
class CensoredFit(LinearFit):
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

    _saved: ClassVar = {"censored": Censored}
    _censored: Censored

    @property
    def method(self) -> str:
        """The estimator; never "auto"."""
        return self._censored.method

    @property
    def identified(self) -> Any:
        """Whether the data determines the coefficients at the level, as a bool."""
        return self._model.each_level(self._model.identified.tolist())

    @property
    def loss(self) -> Any:
        """Powell's objective: the weighted check loss of the fit brought within the limits.

        None under random censoring, whose estimators minimise no one function.
        """
        return None if self._censored.loss is None else self._model.each_level(self._censored.loss)

    @property
    def censored_rows(self) -> int:
        """The number of rows that are censored."""
        return self._censored.censored_rows

    @property
    def bandwidth(self) -> float | None:
        """The half-width of the kernel of "wang-wang", in standard deviations; None without one."""
        return self._censored.bandwidth

    def _printed_facts(self) -> list[str]:
        return [f"{self.censored_rows:,} censored", f"method {self.method!r}"]

    def _printed_rows(self) -> dict[str, list[Any]]:
        return {} if self._censored.loss is None else {"loss": self._censored.loss}


class _CensoredRows(Refitted):
    """The core repeats the estimator for all the draws at once."""

    def __init__(
        self, model: Model, given: Given, threads: int | None, censoring: Censoring, checksum: int
    ) -> None:
        super().__init__(model, given.data, given.source, threads)
        self._censoring, self._fitted = censoring, (model.levels, model.coef, checksum)
        weights = given.data.weights
        used = censoring.censored if weights is None else censoring.censored & (weights > 0)
        self.censored_rows = int(np.count_nonzero(used))

    def fill_draws(
        self, scheme: Scheme, out: Floats, threads: int | None, report: "_core.Progress"
    ) -> None:
        problem = *self.data.arrays, self.model.schema.intercept, self._censoring
        # The core counts draws, and the bar counts them at each level.
        each = report and (lambda done: report(done * len(self.model.levels)))
        _core.bootstrap_censored(*problem, self._fitted, scheme, out, threads, each)


def why_unidentified(has_limits: bool) -> str:
    """Return what it means that a level has no estimate."""
    if has_limits:
        return "too few rows have it within their limits"
    return "for some x it lies beyond the events that were seen"


def censored_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    event: Any = None,
    lower: Any = None,
    upper: Any = None,
    method: str = "auto",
    weights: Any = None,
    fit_intercept: bool = True,
    steps: int | None = None,
    bandwidth: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> CensoredFit:
    """Fit a linear model for the ``tau`` quantile of a response that is seen only in part.

    Either every row's limits are known, as with top-coded wages; or ``event`` says which rows
    were followed to the end, as with survival times.

    Parameters
    ----------
    X : array-like or data frame of shape (n, p) or (n,), or str
        The covariates, without a column of ones; with shape (n, 0), only an intercept is fitted.
        Or a formula, as in `rq`. Then ``event``, ``lower``, ``upper`` and ``weights`` may name
        columns, and rows with a missing value in them or in the formula's variables are left out.
    y : array-like of shape (n,), or data frame
        The response as it was seen, or the formula's data. Survival times are usually logarithms.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    event : array-like of shape (n,), optional
        1 or True where y is exact, and 0 or False where the response is only known to exceed y.
        Given x, the censoring must be independent of the response.
    lower, upper : float or array-like of shape (n,), optional
        Known limits; either or both. A y at its limit is censored, and one beyond it is an error.
        An infinite limit is none. With a formula, they are on the scale of its left side.
        A limit that misses a heap of rows at the end of y's range is an error too.
    method : {"auto", "powell", "three-step", "portnoy", "peng-huang", "wang-wang"}, default "auto"
        The first two estimators take limits, and the others ``event``. "auto" is "powell" or
        "portnoy". "portnoy" and "peng-huang" assume that all lower quantiles are linear too.
    weights : array-like of shape (n,), optional
        Non-negative weights.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    steps : int, default 100
        For "portnoy" and "peng-huang": the steps of their grid from 0 to 1.
    bandwidth : float, optional
        For "wang-wang": the kernel's half-width, in standard deviations of each column. By default
        a row's neighbours weigh as much as ``n ** (2 / 3)`` rows.
    threads, progress : optional
        As in `quantile_regression`.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    CensoredFit

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the first bad row or column.

    Warns
    -----
    IdentificationWarning
        If the data does not identify some levels. Their coefficients are NaN.
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0.

    Examples
    --------
    >>> import taufit as tf
    >>> group, y = [0] * 5 + [1] * 5, [1, 2, 5, 5, 5, 2, 3, 5, 5, 5]
    >>> tf.censored_quantile_regression(group, y, 0.3, upper=5).coef
    array([2., 1.])
    >>> event = [1, 0, 1, 1, 1, 1, 1, 0, 1, 0]
    >>> tf.censored_quantile_regression(group, y, 0.3, event=event).coef
    array([ 5., -2.])
    >>> trial = {"days": y, "arm": list("aaaaabbbbb"), "died": event}
    >>> tf.censored_quantile_regression("days ~ arm", trial, 0.3, event="died").names
    ['Intercept', 'arm[T.b]']
    """
    levels, single = as_levels(tau)
    count, arguments = as_threads(threads), Arguments(event, lower, upper, method, steps, bandwidth)
    given = read(X, y, data, context, weights, fit_intercept, others=arguments.by_row())
    rows, schema = given.data, given.schema
    censoring = (arguments.of_frame(given.source) if given.source else arguments).checked(rows)
    options = Options(levels, schema.intercept, count)
    try:
        with reporting(progress, len(levels), "level") as options.report:
            found = _core.fit_censored(rows, options, censoring)
    except _core.BadValue as error:
        raise rows.explain(error) from None
    model = Model(
        schema=schema,
        tau=levels[0] if single else levels,
        coef=found.coef,
        aliased=found.aliased,
        title=f"Censored quantile regression ({TITLES[censoring.method]})",
        unidentified=why_unidentified(censoring.has_limits),
    )
    warn_of_aliased(schema, model.aliased)
    if not model.identified.all():
        for sentence in Findings.of(model).reasons():
            warn(IdentificationWarning(f"{sentence} The coefficients are NaN"))
    censored_rows = int(np.count_nonzero(censoring.censored))
    losses = found.loss if censoring.has_limits else None
    censored = Censored(censoring.method, losses, censored_rows, found.bandwidth)
    training = _CensoredRows(model, given, count, censoring, found.checksum)
    return CensoredFit(model, training, censored=censored)
