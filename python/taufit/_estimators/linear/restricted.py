"""Fits with a penalty, bounds, constraints, or levels that must not cross."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.display import read_only
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats
from taufit._estimators.linear.request import Order, Request, Structure
from taufit._estimators.linear.start import as_start
from taufit._estimators.linear.terms import (
    Terms,
    as_bounds,
    as_constraints,
    as_penalties,
    summed,
    total_weight,
)
from taufit._fit.exact import QuantileFit, Solution
from taufit._fit.given import warn_of_aliased
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.restricted import Restricted

_ACTIVE = np.dtype([("level", np.intp), ("row", np.intp), ("multiplier", np.float64)])


class Touch(NamedTuple):
    """A row at which a level presses on the next; see `RestrictedFit.active`."""

    level: int
    row: int
    multiplier: float


class Multipliers(NamedTuple):
    """Whether any limit binds, and the multipliers of each kind of limit by level."""

    binding: bool
    bounds: Floats
    constraints: Floats
    crossing: Floats
    active: list[Touch]

    @classmethod
    def of_no_limits(cls, model: Model) -> "Multipliers":
        """Return those of a fit that has only a penalty."""
        zeros = np.zeros_like(model.coef)
        return cls(False, zeros, zeros[:, :0], zeros[:0], [])


@public
class RestrictedFit(QuantileFit):
    """The `QuantileFit` of a model with ``l1``, ``bounds``, ``constraints`` or ``noncrossing``.

    `loss` leaves out the penalty. With d = `dual`, u = `constraint_multipliers`, v =
    `bound_multipliers` and W the total weight, the proof is that ``X'd + A'u + v`` equals
    ``W * l1 * sign(coef)`` where a coefficient is not 0, and is no larger in size where it is.
    Each d is ``w tau`` above the fit, ``w (tau - 1)`` below it, and between those on it.

    Standard errors are refused if there is a penalty or a limit binds.

    Examples
    --------
    >>> import taufit as tf
    >>> from scipy.optimize import Bounds
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.quantile_regression(engel.data, engel.target, bounds=Bounds(ub=[1e3, 0.5]))
    >>> fit.coef[1].item(), fit.binding, (fit.bound_multipliers < 0).tolist()
    (0.5, True, [False, True])
    """

    _saved: ClassVar = {"multipliers": Multipliers}
    _multipliers: Multipliers | _core.Multipliers

    def __init__(
        self,
        model: Model,
        training: Training,
        solution: Solution,
        multipliers: Multipliers | _core.Multipliers,
    ) -> None:
        super().__init__(model, training, solution)
        self.__dict__["_multipliers"] = multipliers

    @property
    def binding(self) -> bool:
        """Whether a bound, a constraint or the order of the levels binds, at any level."""
        return self._multipliers.binding

    @property
    def bound_multipliers(self) -> Floats:
        """How fast the summed objective rises with each coefficient's bound, of shape (p,).

        It is positive only at a lower bound, and negative only at an upper one.
        """
        return self._model.by_level(self._multipliers.bounds)

    @property
    def constraint_multipliers(self) -> Floats:
        """The same for each row of the constraints, in the order given."""
        return self._model.by_level(self._multipliers.constraints)

    @property
    def crossing_multipliers(self) -> Floats:
        """With ``noncrossing``, the force between neighbouring levels, of shape (k - 1, p).

        With the levels in increasing order, ``X'd[j] = m[j] - m[j - 1]``. Each ``m[j]`` is the
        sum of the rows that `active` lists for level j, times their multipliers. With a penalty or
        limits, ``X'd[j] - m[j] + m[j - 1]`` takes the place of ``X'd`` in their proof.
        """
        return read_only(self._multipliers.crossing.reshape(-1, self._model.coef.shape[1]))

    @property
    def active(self) -> NDArray[np.void]:
        """With ``noncrossing``, a record for each order constraint with a positive multiplier.

        With the levels in increasing order, ``level`` and the next touch at the position ``row``,
        and the summed loss falls at the rate ``multiplier`` if they may cross there. One row
        stands for all that have the same X. In an additive fit, the row -1 is a point between rows.
        """
        touches = [(one.level, one.row, one.multiplier) for one in self._multipliers.active]
        return read_only(np.array(touches, dtype=_ACTIVE))

    @property
    def _basis_varies(self) -> bool:
        return True

    def _no_inference(self) -> str | None:
        if (reason := super()._no_inference()) or not self.binding:
            return reason
        if len(self._multipliers.crossing):
            return (
                "where noncrossing binds, since the usual standard errors do not hold there. Refit "
                "without noncrossing: if the true quantiles do not touch, the separate fits have "
                "the same limiting distribution"
            )
        return (
            "where bounds or constraints bind, since the usual standard errors do not hold there. "
            "Refit without them, or substitute the binding ones into the model and refit on the "
            "columns that are left"
        )

    def _printed_facts(self) -> list[str]:
        return super()._printed_facts() + ["with binding limits"] * self.binding

    def _check(self) -> None:
        super()._check()
        require_shape(self._multipliers.bounds, self._model.coef.shape, "bounds")
        require_shape(self._multipliers.constraints, (len(self._model.coef), None), "constraints")
        levels, rows = range(len(self._multipliers.crossing)), range(-1, self.rows)
        if not all(one.level in levels and one.row in rows for one in self._multipliers.active):
            raise ValueError("active names a level or a row that does not exist")


def solve_restricted(structure: Structure, request: Request) -> RestrictedFit:
    """Fit dense rows with any of ``l1``, ``bounds``, ``constraints`` and ``noncrossing``."""
    given, options = request.given, request.options
    data, x, intercept = given.data, given.data.x, options.intercept
    if structure.noncrossing and len(options.levels) < 2:
        raise ValueError("noncrossing=True needs two or more levels in tau")
    if request.start is not None:
        options.start = as_start(request.start, x, options.levels, intercept)
    l1 = np.zeros(x.columns) if structure.l1 is None else as_penalties(structure.l1, x)
    bounds = as_bounds(structure.bounds, x, intercept)
    constraints = as_constraints(structure.constraints, x, intercept)
    penalties = None if structure.l1 is None else summed(l1, total_weight(data), intercept)
    terms, only_order = Terms(penalties, bounds, constraints), structure.given == ["noncrossing"]
    found: _core.Fitted[Any]
    try:
        with reporting(request.progress, len(options.levels), "level") as options.report:
            if only_order:
                found, multipliers = _core.fit_noncrossing(data, options)
            elif structure.noncrossing:
                order = structure.order or Order()
                found, multipliers = _core.fit_restricted_noncrossing(data, options, terms, order)
            else:
                found, multipliers = _core.fit_restricted(data, options, terms)
    except _core.BadValue as error:
        raise data.explain(error) from None
    model = request.model(found)
    warn_of_aliased(given.schema, model.aliased)
    proofs: Any = [found.proof] if only_order else found.proof
    training = Restricted(model, data, given.source, options.threads, proofs)
    solution = Solution(found.method, found.levels, l1)
    if structure.order is None:
        return RestrictedFit(model, training, solution, multipliers)
    return RestrictedFit(model, training, solution, _without_points(multipliers, x.rows))


def _without_points(found: _core.Multipliers, rows: int) -> Multipliers:
    """Return the multipliers, with -1 for each point of order that is none of the ``rows``."""
    active = [
        Touch(one.level, one.row if one.row < rows else -1, one.multiplier) for one in found.active
    ]
    return Multipliers(found.binding, found.bounds, found.constraints, found.crossing, active)
