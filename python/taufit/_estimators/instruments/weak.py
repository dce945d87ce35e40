"""The confidence set that holds under weak instruments (Chernozhukov and Hansen 2008).

At the true a, the instruments have no coefficients in the fit of y - a d on (x, z). That is a
hypothesis about an ordinary fit, so its test does not depend on how much z moves d.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from taufit._base.arguments import as_level
from taufit._base.display import aligned
from taufit._base.extras import axes_or_new, import_extra
from taufit._base.public import public
from taufit._base.saved import Saved
from taufit._base.types import Floats, Integers
from taufit._base.warnings import InferenceWarning, silenced
from taufit._estimators.instruments.exact import crossing, unit_of
from taufit._estimators.instruments.training import InstrumentedRows
from taufit._fit.exact import QuantileFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# a is tested at the centre plus a width times the tangents of these angles, which cover the line.
_ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 43)[1:-1]
# It is tested this many units away too; a piece that reaches the last is taken as unbounded.
_FAR = np.array([1, 3, 10, 30, 100, 1000])
# The width, in rough standard errors, and the share of it to which an end is found.
_WIDTH, _PRECISION = 3, 1e-6


class Tested(NamedTuple):
    """The tests at one level."""

    tau: float
    # Pieces x 2.
    intervals: Floats
    # The values that were tested, in order, and their p-values.
    values: Floats
    p_values: Floats


class Inverted(NamedTuple):
    """What a `ConfidenceSet` saves."""

    term: str
    level: float
    single: bool
    tested: list[Tested]


@public
class ConfidenceSet(Saved):
    """The values of the endogenous variable's coefficient that a test does not reject.

    `IVFit.confidence_set` returns it. It can be unbounded, in pieces, or empty.
    """

    _saved: ClassVar = {"inverted": Inverted}
    _inverted: Inverted

    def __init__(self, inverted: Inverted) -> None:
        vars(self).update(_inverted=inverted)

    @property
    def level(self) -> float:
        """The confidence level."""
        return self._inverted.level

    @property
    def intervals(self) -> Any:
        """The ends of the pieces, of shape (pieces, 2); with several levels, a list of those."""
        pieces = [one.intervals.reshape(-1, 2).copy() for one in self._inverted.tested]
        return pieces[0] if self._inverted.single else pieces

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns tau, lower and upper, and a row for each piece."""
        rows = [(one.tau, *ends) for one in self._inverted.tested for ends in one.intervals]
        pandas = import_extra("pandas", "formula", "A data frame")
        return pandas.DataFrame(rows, columns=["tau", "lower", "upper"], dtype=float)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each level's p-value against the coefficient. The set is where it is above the line.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        """
        inverted = self._inverted
        ax = axes_or_new(ax, f"Coefficient of {inverted.term}", "p-value")
        ends = np.concatenate([one.intervals.ravel() for one in inverted.tested])
        ends = ends[np.isfinite(ends)]
        if len(ends) < 2:
            ends = np.quantile(inverted.tested[0].values, [0.2, 0.8])
        low, high = ends.min() - np.ptp(ends) / 2, ends.max() + np.ptp(ends) / 2
        for one in inverted.tested:
            (line,) = ax.plot(one.values, one.p_values, label=f"tau = {one.tau:g}")
            for piece in np.clip(one.intervals, low, high):
                ax.axvspan(*piece, color=line.get_color(), alpha=0.12, linewidth=0)
        ax.axhline(1 - inverted.level, color="0.3", linestyle="--", linewidth=1)
        ax.set(xlim=(low, high), ylim=(0, 1.02))
        ax.legend(fontsize="small")
        return ax

    def __repr__(self) -> str:
        inverted = self._inverted
        title = f"{100 * self.level:g}% set for {inverted.term}, valid under weak instruments"
        lines = [[f"tau = {one.tau:g}", _in_words(one.intervals)] for one in inverted.tested]
        return "\n".join([title, *aligned(lines)])


def _in_words(intervals: Floats) -> str:
    pieces = " and ".join(f"[{low:.6g}, {high:.6g}]" for low, high in intervals)
    return pieces or "empty: no value fits the instruments"


def confidence_set(
    rows: InstrumentedRows, clusters: list[Integers], level: object
) -> ConfidenceSet:
    """Invert the test at each of a fit's levels."""
    problem, first, model = rows.problem, rows.first, rows.model
    size, tested = 1 - as_level(level, "level"), []
    plain = problem.fit(problem.y, problem.d, model.levels).coef
    reach = float(problem.deviations(first.e)[0] / problem.deviations(first.d)[0])
    for tau, coef, own in zip(model.levels, plain, model.coef[:, rows.endogenous[0]], strict=True):
        unit, centre = unit_of(problem, first, coef), coef[-1] if np.isnan(own) else own
        width = unit * min(1.0, _WIDTH / (reach * np.sqrt(np.count_nonzero(problem.weights))))
        far = coef[-1] + unit * np.append(_FAR, -_FAR)
        values = np.unique(np.append(centre + width * np.tan(_ANGLES), far))
        tested.append(_invert(_test_at(rows, clusters, tau), tau, values, size, width))
    term = model.names[rows.endogenous[0]]
    return ConfidenceSet(Inverted(term, as_level(level, "level"), model.single, tested))


def _test_at(
    rows: InstrumentedRows, clusters: list[Integers], tau: float
) -> Callable[[float], float]:
    """Return the p-value as a function of a. It is 1 where there are no errors to reject by."""
    instruments = rows.problem.z

    def p_value(a: float) -> float:
        training, found = rows.problem.quantile_fit(np.array([a]), instruments, tau)
        count = instruments.shape[1]
        with silenced(InferenceWarning):
            summary = QuantileFit(training.model, training, found).summary(cluster=clusters or None)
            if not np.isfinite(summary.std_err[-count:]).all():
                return 1.0
            test = summary.wald_test(np.eye(len(summary.coef))[-count:])
        return float(np.nan_to_num(test.p_value, nan=1.0))

    return p_value


def _invert(
    p_value: Callable[[float], float], tau: float, values: Floats, size: float, width: float
) -> Tested:
    known: dict[float, float] = {}

    def excess(a: float) -> float:
        if a not in known:
            known[a] = p_value(a)
        return known[a] - size

    kept = {a: excess(a) >= 0 for a in values.tolist()}
    ends = [-np.inf] * kept[values[0]]
    ends += [
        crossing(excess, low, high, _PRECISION * width)
        for low, high in pairwise(kept)
        if kept[low] != kept[high]
    ]
    ends += [np.inf] * kept[values[-1]]
    tried, p_values = np.transpose(sorted(known.items()))
    return Tested(tau, np.reshape(ends, (-1, 2)), tried, p_values)
