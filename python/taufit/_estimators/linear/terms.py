"""The arguments ``l1``, ``bounds`` and ``constraints``, as arrays that have been checked."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.linear.request import Structure
from taufit._inference.restrictions import as_relation
from taufit._input.alignment import by_name
from taufit._input.arrays import as_floats, is_instance, place
from taufit._input.data import Data, Table, bad_value, column_names
from taufit._sample.loss import mean_losses
from taufit._training.memory import totals

# No penalty on the summed loss is larger, so none overflows.
_LARGEST = 1e308


class Limits(NamedTuple):
    """Lower and upper limits; infinite where there is none."""

    lower: Floats
    upper: Floats


class Constraints(NamedTuple):
    """Limits on ``matrix @ coef``."""

    matrix: Floats
    limits: Limits


class Terms(NamedTuple):
    """What a fit adds to the loss: ``sum(penalties * abs(coef))``, and limits."""

    penalties: Floats | None
    bounds: Limits | None
    constraints: Constraints | None


def as_penalties(l1: Any, x: Table, name: str = "l1") -> Floats:
    """Return a finite, non-negative penalty for each column of ``x``."""
    if type(l1) is float and 0 <= l1 < np.inf:
        return _filled(x.columns, l1)
    if not isinstance(l1, (int, list, np.ndarray)):
        l1 = by_name(l1, name, column_names(x.names, x.columns))
    given = as_floats(l1, name)
    if given.shape != (x.columns,) and np.ndim(l1):
        raise ValueError(
            f"{name} must be a number, or one for each of the {x.columns} column(s) of X (the "
            f"intercept is never penalised), but has shape {given.shape}"
        )
    if (bad := np.flatnonzero(~((given >= 0) & (given < np.inf)))).size:
        where = f"{name}[{bad[0]}]" if np.ndim(l1) else name
        raise ValueError(f"{where} must be finite and not negative, not {given[bad[0]]}")
    return np.broadcast_to(given, x.columns).copy()


def as_bounds(bounds: Any, x: Table, intercept: bool) -> Limits | None:
    """Return the limits of each coefficient. One number for all of them spares the intercept."""
    if bounds is None:
        return None
    width = intercept + x.columns
    if not is_instance(bounds, "scipy.optimize", "Bounds"):
        raise TypeError(f"bounds must be a scipy.optimize.Bounds, not {type(bounds).__name__}")
    limits, empty = _limits(bounds, width, "bounds", _coefficients(width, intercept))
    if intercept and x.columns and (spared := _single_numbers(bounds)):
        for side in spared:
            limits[side][0] = (-np.inf, np.inf)[side]
        empty = None if empty is None else _first_empty(limits)
    if empty is not None:
        name = _names(x, intercept)[empty]
        raise ValueError(
            f"bounds are infeasible: no value of {name!r} lies between "
            f"{limits.lower[empty]} and {limits.upper[empty]}"
        )
    return limits


def as_constraints(constraints: Any, x: Table, intercept: bool) -> Constraints | None:
    """Return the rows of all the constraints as one matrix, with their limits."""
    if constraints is None:
        return None
    width, several = intercept + x.columns, isinstance(constraints, (list, tuple))
    matrices, limits = [np.empty((0, width))], [Limits(np.empty(0), np.empty(0))]
    for position, given in enumerate(constraints if several else [constraints]):
        name = f"constraints[{position}]" if several else "constraints"
        constraint: Any = given
        if isinstance(given, str):
            constraint = as_relation(given, _names(x, intercept), name)
        elif not is_instance(given, "scipy.optimize", "LinearConstraint"):
            raise TypeError(
                f"{name} must be a scipy.optimize.LinearConstraint, not {type(given).__name__}; "
                "it may also be an equation such as 'a + b = 1'"
            )
        matrix = constraint.A.toarray() if hasattr(constraint.A, "toarray") else constraint.A
        matrix = np.atleast_2d(as_floats(matrix, f"{name}.A"))
        if matrix.shape[1] != width:
            raise ValueError(
                f"{name}.A must have a column for each of {_coefficients(width, intercept)}, "
                f"but has {matrix.shape[1]}"
            )
        if not (finite := np.isfinite(matrix)).all():
            index = tuple(np.argwhere(~finite)[0])
            raise bad_value(f"{name}.A", place(index), matrix[index])
        matrices.append(matrix)
        own, empty = _limits(constraint, len(matrix), name, f"its {len(matrix)} row(s)")
        if empty is not None:
            raise ValueError(
                f"{name} is infeasible: no value of row {empty} lies between "
                f"{own.lower[empty]} and {own.upper[empty]}"
            )
        limits.append(own)
    sides = map(np.concatenate, zip(*limits, strict=True))
    return Constraints(np.concatenate(matrices), Limits(*sides))


def _names(x: Table, intercept: bool) -> list[str]:
    return ["Intercept"] * intercept + column_names(x.names, x.columns)


def _single_numbers(bounds: Any) -> list[int]:
    """Return the sides, 0 for the lower and 1 for the upper, that were given as one number."""
    # Beside an array, SciPy keeps a number as a view that repeats it.
    sides = enumerate(map(np.asarray, (bounds.lb, bounds.ub)))
    return [side for side, values in sides if values.size == 1 or values.strides == (0,)]


def _filled(count: int, values: Any) -> Floats:
    # `np.full` takes three times as long, which shows in a small fit.
    array = np.empty(count)
    array[:] = values
    return array


def _coefficients(width: int, intercept: bool) -> str:
    return (
        f"the {width} coefficient(s)" + " (the intercept is the first, then the slopes)" * intercept
    )


def _limits(given: Any, count: int, name: str, counted: str) -> tuple[Limits, int | None]:
    """Return ``count`` pairs of limits, and the place of the first that no value lies between."""
    sides = []
    for side in ("lb", "ub"):
        values = getattr(given, side)
        if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind not in "if":
            values = as_floats(values, f"{name}.{side}")
        if values.shape not in ((1,), (count,)):
            raise ValueError(
                f"{name}.{side} must be a number, or one for each of {counted}, "
                f"but has shape {values.shape}"
            )
        sides.append(_filled(count, values))
    lower, upper = limits = Limits(*sides)
    if np.count_nonzero(lower < upper) == count:
        return limits, None
    for side, values in zip(("lb", "ub"), limits, strict=True):
        if (missing := np.flatnonzero(np.isnan(values))).size:
            raise ValueError(f"{name}.{side}[{missing[0]}] is NaN; for no limit, use infinity")
    return limits, _first_empty(limits)


def _first_empty(limits: Limits) -> int | None:
    lower, upper = limits
    empty = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
    return int(empty[0]) if empty.size else None


def total_weight(data: Data) -> float:
    """Return the sum of the weights, by which ``l1`` becomes a penalty on the summed loss."""
    if data.weights is None:
        return float(len(data.y))
    # This names a bad weight, which would otherwise spoil the penalties.
    zeros = np.broadcast_to(0.0, len(data.y))
    mean_losses(Data(zeros, data.y, data.weights, weights_name=data.weights_name), [0.5])
    with np.errstate(over="ignore"):
        total = totals(data).weight
    if total == np.inf:
        raise ValueError(f"the sum of {data.weights_name} overflows float64: rescale them")
    return total


def summed(l1: Floats, total: float, intercept: bool) -> Floats:
    """Return the factor on the size of each coefficient, beside the summed loss."""
    factors = np.zeros(intercept + len(l1))
    factors[intercept:] = np.minimum(l1, _LARGEST / max(total, 1.0)) * total
    return factors


def terms_for_unit_weight(structure: Structure | None, x: Table, intercept: bool) -> Terms | None:
    """Return the penalties for a total weight of 1, and the limits; None for a plain fit."""
    if structure is None:
        return None
    l1 = structure.l1
    return Terms(
        None if l1 is None else summed(as_penalties(l1, x), 1.0, intercept),
        as_bounds(structure.bounds, x, intercept),
        as_constraints(structure.constraints, x, intercept),
    )
