"""Dose-response trials with a binary outcome."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_choice, as_flag, as_level, as_number
from taufit._base.extras import import_extra
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats, Integers
from taufit._input.data import Table, as_vector, require_same_index
from taufit._input.points import Points
from taufit._isotonic.curve import IsotonicCurve, fitted_curve
from taufit._isotonic.log_scale import from_log, to_log
from taufit._isotonic.plot import Picture, plot_trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METHODS = ("local", "curved", "global")
_TIES = ("interior", "all", "none")
# A longer table is cut to its two ends.
_PRINTED_DOSES = 20


class _Trial(NamedTuple):
    """The arguments of a `DoseResponse`, which are all that it saves."""

    doses: Floats
    rates: Floats
    trials: Floats
    increasing: bool
    shrink_to: float | None
    pooling: str
    log_dose: bool


@public
class DoseResponse(Saved):
    """The result of `dose_response`.

    Attributes
    ----------
    curve : IsotonicCurve
        The estimated rate of events against the dose.
    knot_trials : ndarray
        The trials pooled into each of its knots; 0 at a knot that only extends it to an end.
    doses, events, trials : ndarray
        The distinct doses that had trials, in increasing order, and the totals at each.
    increasing : bool
        Whether the rate rises with the dose.
    shrink_to : float or None
        The target rate of the adaptive design, if one was given.
    log_dose : bool
        Whether the curve and the intervals are worked out in the logarithm of the dose.
    """

    _saved: ClassVar = {"arguments": _Trial}
    _version, _noun = 1, "dose response"
    _arguments: _Trial
    _trial: _core.Trial
    curve: IsotonicCurve
    doses: Floats
    events: Integers
    trials: Integers
    knot_trials: Integers
    increasing: bool
    shrink_to: float | None
    log_dose: bool

    def __init__(
        self,
        doses: NDArray[np.float64],
        rates: NDArray[np.float64],
        trials: NDArray[np.float64],
        increasing: bool,
        shrink_to: float | None,
        pooling: str,
        log_dose: bool = False,
    ) -> None:
        vars(self).update(
            _arguments=_Trial(doses, rates, trials, increasing, shrink_to, pooling, log_dose),
            doses=doses.copy(),
            events=np.rint(rates * trials).astype(np.int64),
            trials=trials.astype(np.int64),
            increasing=increasing,
            shrink_to=shrink_to,
            log_dose=log_dose,
        )
        trial = _core.Trial(self._scaled(doses), rates, trials, increasing, shrink_to, pooling)
        x, y, pooled = trial.nodes()
        curve = fitted_curve(self._unscaled(x), y, "log" if log_dose else "linear", "clip")
        vars(self).update(_trial=trial, curve=curve, knot_trials=pooled.astype(np.int64))

    def interval(self, dose: Any = None, *, level: float = 0.9) -> tuple[Any, Any]:
        """Return pointwise confidence bounds on the rate of events.

        At each knot they are the tighter of Morris's ordered-binomial bounds and Wilson's. Beyond
        the doses that were tried only monotonicity is known, so one bound there is 0 or 1.

        Parameters
        ----------
        dose : float or array-like, optional
            By default, ``self.doses``.
        level : float, default 0.9
            The confidence level.

        Returns
        -------
        lower, upper : float or ndarray
            In the shape of ``dose``.
        """
        level = as_level(level, "level")
        points = Points(self.doses if dose is None else dose, "dose")
        out = allocate((2, len(points.flat)), "the intervals")
        if out.size:
            self._trial.rate_intervals(self._scaled(points.finite()), level, out.ravel())
        return points.shaped(out[0]), points.shaped(out[1])

    def dose(
        self, target: Any, *, level: float = 0.9, method: str = "local"
    ) -> tuple[Any, Any, Any]:
        """Return the dose at which the rate of events is ``target``, and its confidence interval.

        Where the curve is flat at the target, this is the end of the stretch that lies toward
        higher rates.

        Parameters
        ----------
        target : float or array-like
            Rates from 0 to 1.
        level : float, default 0.9
            The confidence level.
        method : {"local", "curved", "global"}, default "local"
            "local" is a delta method, whose bounds can lie beyond the doses that were tried.
            "curved" widens it, for an adaptive design with a target outside (0.4, 0.6). "global"
            keeps every dose at which `interval` holds the target: it is conservative, can have
            infinite bounds, and stands in where the delta method has no answer.

        Returns
        -------
        estimate, lower, upper : float or ndarray
            In the shape of ``target``. No bound is below 0, unless a dose that was tried is. If the
            curve is constant or does not reach the target, the estimate is NaN and the bounds hold
            every dose.
        """
        level, method = as_level(level, "level"), as_choice(method, "method", _METHODS)
        points = Points(target, "target")
        targets = points.finite()
        if (outside := (targets < 0) | (targets > 1)).any():
            first = int(outside.argmax())
            raise ValueError(
                f"target must be a rate from 0 to 1, but is {targets[first]} at "
                f"{points.place(first)}"
            )
        out = allocate((3, len(targets)), "the doses")
        if out.size:
            self._trial.doses(targets, level, method, out.ravel())
        out = self._unscaled(out)
        if self.doses[0] >= 0:
            np.maximum(out, 0.0, out=out)
        return points.shaped(out[0]), points.shaped(out[1]), points.shaped(out[2])

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        target: float | None = None,
        level: float = 0.9,
        method: str = "local",
    ) -> "Axes":
        """Draw the observed rates, the curve and its bounds. This needs the ``plot`` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        target : float, optional
            Also mark the dose for this rate, with its interval.
        level, method
            As in `dose`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        level, method = as_level(level, "level"), as_choice(method, "method", _METHODS)
        target = None if target is None else as_number(target, "target")
        picture = Picture(
            curve=self.curve,
            increasing=self.increasing,
            doses=self.doses,
            events=self.events,
            trials=self.trials,
            level=level,
            bounds=self.interval(self.curve.x, level=level),
            target=target,
            found=None if target is None else self.dose(target, level=level, method=method),
        )
        return plot_trial(picture, ax)

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns dose, events, trials and fitted."""
        columns = {"dose": self.doses, "events": self.events, "trials": self.trials}
        pandas = import_extra("pandas", "formula", "to_frame")
        return pandas.DataFrame({**columns, "fitted": self.curve(self.doses)})

    def _check(self) -> None:
        doses, rates, trials, *_ = self._arguments
        for values in (doses, rates, trials):
            require_shape(values, (max(len(doses), 1),), "doses, rates or trials")
        counted = (rates >= 0) & (rates <= 1) & (trials > 0) & np.isfinite(doses + trials)
        if not (counted.all() and (np.diff(doses) > 0).all()):
            raise ValueError("doses must rise, and each must have trials and a rate from 0 to 1")
        DoseResponse.__init__(self, *self._arguments)

    def __repr__(self) -> str:
        count, half = len(self.doses), _PRINTED_DOSES // 2
        shown = np.r_[:half, -half:0] if count > _PRINTED_DOSES else np.arange(count)
        doses = self.doses[shown]
        rows = zip(doses, self.events[shown], self.trials[shown], self.curve(doses), strict=True)
        lines = [f"{dose:>10g} {k:>8} {n:>8} {rate:>8.4g}" for dose, k, n, rate in rows]
        if count > _PRINTED_DOSES:
            lines.insert(half, f"{'...':>10}")
        title = f"DoseResponse: {self.trials.sum():,} trials at {count:,} dose{'s' * (count > 1)}"
        title += ", on the log scale" * self.log_dose
        return "\n".join([title, f"{'dose':>10} {'events':>8} {'trials':>8} {'fitted':>8}", *lines])

    def _scaled(self, doses: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return doses on the scale of the fit."""
        return to_log(doses) if self.log_dose else doses

    def _unscaled(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return values on the scale of the fit in the doses' own units."""
        return from_log(values, self.doses) if self.log_dose else values


def dose_response(
    dose: Any,
    events: Any,
    trials: Any = None,
    *,
    log_dose: bool = False,
    shrink_to: float | None = None,
    increasing: bool = True,
    centered: bool = True,
    pool_ties: str | None = None,
) -> DoseResponse:
    """Estimate a monotone dose-response curve from binary outcomes, with confidence intervals.

    The curve is the centered isotonic regression of Oron and Flournoy (2017).

    Parameters
    ----------
    dose : array-like of shape (n,)
        In any order. Rows with equal doses are added up.
    events : array-like of shape (n,)
        The number of events in each row; 0 or 1, or booleans, for one row a patient.
    trials : array-like of shape (n,), optional
        The number of patients in each row; by default 1. Rows with none are left out.
    log_dose : bool, default False
        Whether to pool, interpolate, find intervals and plot in the logarithm of the dose, as suits
        doses that rise by a factor. They must be positive. Results are in the doses' own units.
    shrink_to : float, optional
        The target rate of an adaptive design, such as up-and-down, which biases the observed rates
        away from it. Each dose with two or more trials gains one trial's worth of this rate.
    increasing : bool, default True
        Whether the rate rises with the dose.
    centered : bool, default True
        False gives ordinary isotonic regression, with a knot at every dose.
    pool_ties : {"interior", "all", "none"}, optional
        Which neighbouring doses with equal rates share a knot of a centered curve. The default,
        "interior", pools all but runs of 0 or 1.

    Returns
    -------
    DoseResponse

    Examples
    --------
    >>> import taufit as tf
    >>> trial = tf.dose_response([1, 2, 3, 4], [1, 12, 2, 7], [10, 30, 10, 10])
    >>> trial.curve.x, trial.curve.y
    (array([1.  , 2.25, 4.  ]), array([0.1 , 0.35, 0.7 ]))
    >>> estimate, lower, upper = trial.dose(0.3)
    >>> round(estimate, 6)
    2.0
    """
    increasing = as_flag(increasing, "increasing")
    target = None if shrink_to is None else as_number(shrink_to, "shrink_to")
    if target is not None and not 0.0 <= target <= 1.0:
        raise ValueError(f"shrink_to must be a rate from 0 to 1, not {target}")
    if as_flag(centered, "centered"):
        pooling = as_choice("interior" if pool_ties is None else pool_ties, "pool_ties", _TIES)
    elif pool_ties is None:
        pooling = "uncentered"
    else:
        raise ValueError("pool_ties applies only to centered=True")
    doses, rates, sizes = _rates_by_dose(dose, events, trials)
    if log_dose := as_flag(log_dose, "log_dose"):
        if doses[0] <= 0:
            raise ValueError(
                f"log_dose=True needs positive doses, but one is {doses[0]:g}. Pass the doses "
                "themselves, not their logarithms, and leave out a control group at dose 0"
            )
        # Doses that differ by a rounding can have one logarithm, and are then one dose.
        merged = from_log(to_log(doses), doses)
        doses, rates, sizes = _core.distinct_means(merged, rates, sizes, None)
    return DoseResponse(doses, rates, sizes, increasing, target, pooling, log_dose)


def _rates_by_dose(
    dose: Any, events: Any, trials: Any
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the distinct doses, with the rate of events and the number of trials at each."""
    table, counts = Table(dose, "dose"), as_vector(events, "events")
    sizes = None if trials is None else as_vector(trials, "trials")
    for name, column in (("events", counts), ("trials", sizes)):
        if column is not None and len(column) != table.rows:
            raise ValueError(f"{name} has {len(column)} rows, but dose has {table.rows}")
    require_same_index({"dose": dose, "events": events, "trials": trials})
    rates = _core.event_rates(counts, sizes)
    if sizes is not None and not sizes.any():
        raise ValueError("trials are all zero")
    try:
        return _core.distinct_means(table.only_column(), rates, sizes, None)
    except _core.BadValue as error:
        raise table.explain(error) from None
