"""Least squares of a quantile's recentred influence function (Firpo, Fortin and Lemieux 2009)."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.arguments import as_levels, as_positive, as_threads
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.refusal import refuse
from taufit._base.stepwise import lengths
from taufit._base.types import Floats
from taufit._estimators.moments.design import Design, Rows
from taufit._estimators.moments.distribution import Distribution
from taufit._estimators.moments.model import fitted_model
from taufit._fit.given import read
from taufit._fit.linear import LinearFit
from taufit._training.influence import Bias, Influence, Influenced

# Silverman's factor, and the interquartile range of a standard normal.
_SILVERMAN, _NORMAL_RANGE = 0.9, 1.349
# The normal kernel is 0 in doubles beyond this many bandwidths.
_KERNEL_REACH = 40.0
# A heap bears on the levels that are within this many times its own share of the rows.
_HEAP_REACH = 2.0
# A value with more than this share of the rows is a mass that no rounding explains.
_POINT_MASS = 0.2


class Unconditional(NamedTuple):
    """What such a fit has at each level; `UnconditionalFit` describes each field."""

    quantile: list[float]
    density: list[float]
    bandwidth: list[float]


@public
class UnconditionalFit(LinearFit):
    """A fit from `unconditional_quantile_regression`.

    `quantile`, `density` and `bandwidth` are floats, or arrays for a sequence of levels.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.unconditional_quantile_regression(engel.data, engel.target, bandwidth=50)
    >>> fit.quantile == tf.quantile(engel.target, 0.5), fit.bandwidth
    (True, 50.0)
    """

    _saved: ClassVar = {"marginal": Unconditional}
    _marginal: Unconditional

    @property
    def quantile(self) -> Any:
        """The sample quantile of y."""
        return self._model.each_level(self._marginal.quantile)

    @property
    def density(self) -> Any:
        """The kernel density of y at `quantile`."""
        return self._model.each_level(self._marginal.density)

    @property
    def bandwidth(self) -> Any:
        """The standard deviation of the kernel, in the units of y."""
        return self._model.each_level(self._marginal.bandwidth)

    def predict(
        self, X: Any, *, absorb: Any = None, rearrange: bool = False, unseen: str = "raise"
    ) -> Floats:
        """Return the fitted influence function, whose mean approximates the rows' quantile of y.

        The arguments are those of `QuantileFit.predict`. One row's values are not its quantiles,
        so by default they are not sorted.
        """
        return super().predict(X, absorb=absorb, rearrange=rearrange, unseen=unseen)

    def pit(self, X: Any, y: Any, *, absorb: Any = None) -> Floats:
        """Raise `NotOfferedError`, since this model has no quantiles for a row."""
        refuse("pit", "for an unconditional fit, which has no quantiles for a single row")

    def _printed_rows(self) -> dict[str, list[Any]]:
        return self._marginal._asdict()

    def _check(self) -> None:
        super()._check()
        for name, values in self._marginal._asdict().items():
            require_shape(np.array(values), (len(self._model.levels),), name)


class _Level:
    """The quantile of y at one level, and the density there."""

    def __init__(self, y: Distribution, tau: float, quantile: float, bandwidth: float) -> None:
        self._y, self.tau, self.quantile, self.bandwidth = y, tau, quantile, bandwidth
        self.density = float(y.shares @ self._kernel(bandwidth))

    def deviations(self) -> Floats:
        """Return the influence function ``(tau - [y <= q]) / f``."""
        return np.asarray((self.tau - (self._y.values <= self.quantile)) / self.density)

    def influence(self, design: Design) -> Floats | str:
        """Return the influences on the coefficients, directly and through ``q`` and ``f``."""
        y, density = self._y, self.density
        if not y.shares @ (y.values > self.quantile):
            return "no row lies above the quantile"
        slopes, residuals = design.fit(self.deviations())
        kernel = self._kernel(self.bandwidth) / density
        # The derivatives in q: of log f, and then of the coefficients.
        tilt = y.shares @ (kernel * self._distances(self.bandwidth)) / self.bandwidth
        by_quantile = design.coef(1 - kernel) - slopes * tilt
        values = design.influence(residuals)
        values += np.outer(by_quantile, y.quantile_influence(self.tau, self.quantile))
        values -= np.outer(slopes, kernel - 1)
        return values[design.free]

    def bias(self, design: Design) -> Floats:
        """Return the coefficients' bias, from smoothing the density but not the indicator.

        Smoothed alike, the two have errors that cancel, whether from curvature or from heaps.
        """
        from scipy.special import ndtr  # type: ignore[import-untyped]

        smooth = ndtr(-self._distances(self.bandwidth))
        return design.coef(self.deviations() - (self.tau - smooth) / self.density)

    def _distances(self, width: float) -> Floats:
        reach = _KERNEL_REACH * width
        return np.clip(self._y.values - self.quantile, -reach, reach) / width

    def _kernel(self, width: float) -> Floats:
        return np.asarray(np.exp(-(self._distances(width) ** 2) / 2) / (width * np.sqrt(2 * np.pi)))


def _local_bandwidth(y: Distribution, tau: float, rows: int) -> float:
    """Return the deviation of a uniform kernel over Bofinger's window of levels about tau."""
    half = _core.bandwidth(rows, tau, True)
    low, high = y.quantiles([tau - half, tau + half])
    return float((high - low) / np.sqrt(12))


def _default_bandwidths(y: Distribution, levels: list[float]) -> list[float]:
    """Return each level's bandwidth: the lesser of two rules, or enough to smooth over heaps."""
    used = y.shares > 0
    values, places, counts = np.unique(y.values[used], return_inverse=True, return_counts=True)
    if len(values) == 1:
        raise ValueError("y is constant, so it has no density; unconditional effects need one")
    deviation = float(lengths((y.values - y.shares @ y.values) * np.sqrt(y.shares)))
    low, high = y.quantiles([0.25, 0.75])
    spread = min(deviation, (high - low) / _NORMAL_RANGE) or deviation
    overall = _SILVERMAN * spread * len(places) ** -0.2

    masses = np.bincount(places, y.shares[used])
    heaps = (counts > 1) & (masses <= _POINT_MASS)
    centres, masses = (np.cumsum(masses) - masses / 2)[heaps], masses[heaps]
    widths = []
    for tau in levels:
        least = min(overall, _local_bandwidth(y, tau, len(places))) or overall
        near = masses * (np.abs(centres - tau) <= _HEAP_REACH * masses)
        if not near.any():
            widths.append(float(least))
            continue
        # The largest heap is spread over the values that hold twice its share of the rows.
        heap = near.argmax()
        low, high = y.quantiles([centres[heap] - masses[heap], centres[heap] + masses[heap]])
        widths.append(float(max(least, (high - low) / 2)))
    return widths


def _as_bandwidths(bandwidth: Any, count: int) -> list[float]:
    given = list(bandwidth) if np.ndim(bandwidth) else [bandwidth] * count
    if len(given) != count:
        raise ValueError(f"bandwidth must be one number, or one for each of the {count} levels")
    return [as_positive(one, "bandwidth") for one in given]


def unconditional_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    absorb: Any = None,
    bandwidth: Any = None,
    threads: int | None = None,
    context: Mapping[str, Any] | None = None,
) -> UnconditionalFit:
    """Estimate how a quantile of y in the whole population moves with the mean of each column.

    This is Firpo, Fortin and Lemieux's estimator, which is Stata's ``rifreg`` and ``rifhdreg``:
    least squares of ``q + (tau - [y <= q]) / f``, where ``q`` is the sample quantile and ``f`` the
    density there. Its standard errors allow for both being estimated.

    Parameters
    ----------
    X, y : array-like or data frames
        As in `quantile_regression`. Or a formula, such as ``"y ~ x | state"``, and its data.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    bandwidth : float or sequence of float, optional
        The standard deviation of the normal kernel, in the units of y; or one for each level. The
        default is Silverman's, narrowed where y is dense and widened where it is heaped.
    weights, fit_intercept, absorb, threads, data, context : optional
        As in `quantile_regression`.

    Returns
    -------
    UnconditionalFit
        With ``quantile``, ``density`` and ``bandwidth``.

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
    >>> x = rng.normal(size=20_000)
    >>> fit = tf.unconditional_quantile_regression(x, 2 * x + rng.normal(size=20_000), [0.1, 0.9])
    >>> fit.coef[:, 1].round().tolist()
    [2.0, 2.0]
    """
    (levels, single), count = as_levels(tau), as_threads(threads)
    widths = None if bandwidth is None else _as_bandwidths(bandwidth, len(levels))
    effects = isinstance(X, str) or absorb is not None
    given = read(X, y, data, context, weights, fit_intercept, effects=effects)
    rows = Rows.of(given, absorb, count)

    def marginal(weights: Floats) -> Distribution:
        return Distribution(rows.data.y.astype(np.float64), weights, count)

    chosen = widths or _default_bandwidths(marginal(rows.weights), levels)

    def at_levels(weights: Floats) -> list[_Level]:
        whole = marginal(weights)
        quantiles = whole.quantiles(levels).tolist()
        return [_Level(whole, *one) for one in zip(levels, quantiles, chosen, strict=True)]

    def coefficients(design: Design, found: list[_Level]) -> Floats:
        # Effects take all of a constant.
        constant = design.fit(np.ones(len(design.shares))).coef
        return np.array([one.quantile * constant + design.coef(one.deviations()) for one in found])

    design, found = Design(rows, rows.weights), at_levels(rows.weights)
    responses = (one.quantile + one.deviations() for one in found)
    coef, title = coefficients(design, found), "Unconditional quantile regression"
    model = fitted_model(design, levels[0] if single else levels, coef, title, responses)

    def refit(weights: Floats) -> Floats:
        again = Design(rows, weights)
        if np.any(again.free != ~model.aliased_mask):
            return np.full(model.coef.shape, np.nan)
        return coefficients(again, at_levels(weights))

    def influence() -> Influence:
        again, each = Design(rows, rows.weights), at_levels(rows.weights)
        # A bandwidth that was given defines what is estimated.
        shifts = None if widths else np.array([one.bias(again) for one in each])
        bias = (
            None
            if shifts is None
            else Bias(shifts, "the bias from smoothing the density, or from heaps")
        )
        masses = [again.shares @ (rows.data.y == one.quantile) for one in each]
        remarks = [
            f"{mass:.0%} of the rows equal the quantile at tau = {tau:g}, so y has no density there"
            for tau, mass in zip(levels, masses, strict=True)
            if mass > _POINT_MASS
        ]
        return Influence(again.columns(), lambda k: each[k].influence(again), bias, remarks)

    training = Influenced(model, rows.data, given.source, count, refit, influence, rows.sets)
    record = Unconditional([one.quantile for one in found], [one.density for one in found], chosen)
    return UnconditionalFit(model, training, marginal=record)
