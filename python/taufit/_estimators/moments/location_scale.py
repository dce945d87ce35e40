"""Quantiles from a regression of location and one of scale (Machado and Santos Silva 2019)."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit._base.arguments import as_flag, as_levels, as_threads
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats
from taufit._estimators.moments.design import Design, Rows
from taufit._estimators.moments.model import fitted_model
from taufit._estimators.moments.scale import Jackknife, Moments, split_groups
from taufit._fit.given import read
from taufit._fit.linear import LinearFit
from taufit._training.influence import Bias, Influence, Influenced

_TOO_SHORT = "the groups are too short to show how the spread changes within them"
# In groups of fewer rows, the jackknife's intervals cover noticeably too little.
_SHORTEST = 5
_BIAS = "the bias of short groups, which jackknife=True reduces"


class LocationScale(NamedTuple):
    """What such a fit has beside its model; `LocationScaleFit` describes each field."""

    location: Floats
    scale: Floats
    error_quantile: list[float]
    nonpositive_scales: int
    jackknife: bool


@public
class LocationScaleFit(LinearFit):
    """A fit from `location_scale_quantile_regression`.

    At each level, ``coef`` is ``location + error_quantile * scale``.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.location_scale_quantile_regression(engel.data, engel.target, 0.9)
    >>> bool(abs(fit.location + fit.error_quantile * fit.scale - fit.coef).max() < 1e-9)
    True
    """

    _saved: ClassVar = {"moments": LocationScale}
    _moments: LocationScale

    @property
    def location(self) -> Floats:
        """The coefficients of the mean of y, of shape (p,)."""
        return read_only(self._moments.location.view())

    @property
    def scale(self) -> Floats:
        """The coefficients of the mean absolute residual, of shape (p,)."""
        return read_only(self._moments.scale.view())

    @property
    def error_quantile(self) -> Any:
        """The quantile of the residuals over their scales: a float, or one for each level."""
        return self._model.each_level(self._moments.error_quantile)

    @property
    def nonpositive_scales(self) -> int:
        """The number of rows whose fitted scale is not positive, where the model cannot hold."""
        return self._moments.nonpositive_scales

    @property
    def jackknife(self) -> bool:
        """Whether `scale` and `error_quantile` are corrected for the bias of short groups."""
        return self._moments.jackknife

    def _printed_facts(self) -> list[str]:
        count = self.nonpositive_scales
        return ["jackknife"] * self.jackknife + [f"{count:,} scales not positive"] * bool(count)

    def _check(self) -> None:
        super()._check()
        levels, width = self._model.coef.shape
        require_shape(self._moments.location, (width,), "location")
        require_shape(self._moments.scale, (width,), "scale")
        require_shape(np.array(self._moments.error_quantile), (levels,), "error_quantile")


def location_scale_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    absorb: Any = None,
    jackknife: bool = False,
    threads: int | None = None,
    context: Mapping[str, Any] | None = None,
) -> LocationScaleFit:
    """Fit quantiles in which X and any fixed effects shift and stretch one distribution.

    This is Machado and Santos Silva's estimator, which is Stata's ``xtqreg`` and ``mmqreg``. It
    suits panels whose groups are too short for an effect at each level.

    Parameters
    ----------
    X, y : array-like or data frames
        As in `quantile_regression`. Or a formula, such as ``"y ~ x | id + year"``, and its data.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    jackknife : bool, default False
        Whether to reduce the bias of short groups, by refits that each lack a quarter of every
        group. Without it, the standard errors are widened by that estimate of the bias.
    weights, fit_intercept, absorb, threads, data, context : optional
        As in `quantile_regression`.

    Returns
    -------
    LocationScaleFit
        With ``location``, ``scale`` and ``nonpositive_scales``.

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the first bad row or column.

    Warns
    -----
    CollinearityWarning
        If columns are combinations of the effects and earlier columns. Their coefficients are 0.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> rng = np.random.default_rng(0)
    >>> x, firm = rng.uniform(size=40_000), np.arange(40_000) // 20
    >>> data = {"x": x, "firm": firm, "y": firm + 2 * x + (1 + x) * rng.normal(size=40_000)}
    >>> fit = tf.location_scale_quantile_regression("y ~ x | firm", data, [0.16, 0.84])
    >>> fit.coef.round().tolist()
    [[1.0], [3.0]]
    """
    (levels, single), corrected = as_levels(tau), as_flag(jackknife, "jackknife")
    count = as_threads(threads)
    effects = isinstance(X, str) or absorb is not None
    given = read(X, y, data, context, weights, fit_intercept, effects=effects)
    rows = Rows.of(given, absorb, count)
    if corrected and not rows.absorbed:
        raise ValueError("jackknife applies only with fixed effects, whose bias it reduces")
    plain = Moments(Design(rows, rows.weights), levels)
    split = split_groups(plain) if corrected else None
    found = plain if split is None else Jackknife(plain, split)
    if corrected and split is None:
        raise ValueError(f"jackknife does not apply: {_TOO_SHORT}")

    spread = np.abs(plain.residuals)
    responses = (rows.data.y + quantile * spread for quantile in plain.quantiles)
    title = "Location-scale quantile regression" + " (jackknife)" * corrected
    model = fitted_model(
        plain.design, levels[0] if single else levels, found.coef, title, responses
    )
    nonpositive = plain.nonpositive_scales
    remarks = [f"{nonpositive:,} fitted scales are not positive, which the model rules out"]
    remarks *= bool(nonpositive)
    if corrected and plain.design.used.sum() < _SHORTEST * max(
        len(e.labels) for e in model.effects
    ):
        remarks.append(f"the jackknife corrects too much in groups of under {_SHORTEST} rows")

    def refit(weights: Floats) -> Floats:
        again = Moments(Design(rows, weights), levels)
        if np.any(again.design.free != ~model.aliased_mask):
            return np.full(model.coef.shape, np.nan)
        return again.coef if split is None else Jackknife(again, split).coef

    def influence() -> Influence:
        whole = Moments(Design(rows, rows.weights), levels)
        columns = whole.design.columns()
        if not rows.absorbed:
            return Influence(columns, whole.influence, remarks=remarks)
        if (parts := split if corrected else split_groups(whole)) is None:
            return Influence(columns, lambda _: _TOO_SHORT)
        # The plain estimate's error is the jackknife's error plus their difference.
        unbiased = Jackknife(whole, parts)
        bias = None if corrected else Bias(whole.coef - unbiased.coef, _BIAS)
        return Influence(columns, unbiased.influence, bias, remarks)

    training = Influenced(model, rows.data, given.source, count, refit, influence, rows.sets)
    record = LocationScale(
        location=found.location,
        scale=found.scale,
        error_quantile=found.quantiles.tolist(),
        nonpositive_scales=nonpositive,
        jackknife=corrected,
    )
    return LocationScaleFit(model, training, moments=record)
