"""The names, the start and the bounds of a function's parameters, checked."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.linear.terms import Limits
from taufit._estimators.nonlinear.result import NonlinearFit
from taufit._input.alignment import by_name
from taufit._input.arrays import as_floats, is_instance, place
from taufit._input.data import bad_value


class Parameters(NamedTuple):
    """The names, a start within the bounds as levels x parameters, and the bounds."""

    names: list[str]
    start: Floats
    bounds: Limits


def as_parameters(
    f: Callable[..., Any], start: Any, bounds: Any, levels: list[float]
) -> Parameters:
    """Check the arguments against each other and against the signature of f."""
    if isinstance(start, NonlinearFit):
        nearest = np.abs(np.subtract.outer(levels, np.ravel(start.tau))).argmin(axis=1)
        start = np.atleast_2d(start.coef)[nearest]
    if start is None or isinstance(start, Mapping):
        names = _names(f, None if start is None else len(start))
    else:
        names = _names(f, np.atleast_1d(as_floats(start, "start")).shape[-1])
    limits, shape = _as_bounds(bounds, names), (len(levels), len(names))
    if start is None:
        return Parameters(names, np.broadcast_to(np.clip(1.0, *limits), shape), limits)
    if isinstance(start, Mapping):
        if set(start) != set(names):
            raise ValueError(f"start has the keys {list(start)}, but f takes {names} after x")
        start = [start[name] for name in names]
    given = np.atleast_1d(as_floats(by_name(start, "start", names, levels), "start"))
    if given.shape not in (shape, shape[1:]):
        raise ValueError(f"start must have shape {shape[1:]} or {shape}, not {given.shape}")
    if not (finite := np.isfinite(given)).all():
        index = tuple(np.argwhere(~finite)[0])
        raise bad_value("start", place(index), given[index])
    return Parameters(names, np.broadcast_to(np.clip(given, *limits), shape), limits)


def _names(f: Callable[..., Any], count: int | None) -> list[str]:
    """Return the names of ``count`` parameters, or of all that f names."""
    try:
        signature = list(inspect.signature(f).parameters.values())
    except ValueError:
        # Compiled functions may have no signature.
        signature = [inspect.Parameter("p", inspect.Parameter.VAR_POSITIONAL)]
    positional = [one for one in signature if one.kind <= one.POSITIONAL_OR_KEYWORD][1:]
    rest = [one.name for one in signature if one.kind == one.VAR_POSITIONAL]
    names = [one.name for one in positional]
    if count is None and rest:
        raise TypeError(f"start is needed, since f takes any number of parameters (*{rest[0]})")
    count = len(names) if count is None else count
    needed = sum(one.default is one.empty for one in positional)
    if count < needed or (count > len(names) and not rest):
        raise ValueError(f"start has {count} value(s), but f takes {names} after x")
    if not count:
        raise ValueError("there is no parameter to fit: f must be f(x, *parameters)")
    return names[:count] + [f"{rest[0]}{j}" for j in range(count - len(names))]


def _as_bounds(bounds: Any, names: list[str]) -> Limits:
    if bounds is None:
        bounds = -np.inf, np.inf
    elif is_instance(bounds, "scipy.optimize", "Bounds"):
        bounds = bounds.lb, bounds.ub
    if not isinstance(bounds, (tuple, list)) or len(bounds) != len(Limits._fields):
        raise TypeError("bounds must be a pair (lower, upper), or a scipy.optimize.Bounds")
    sides = [np.atleast_1d(as_floats(side, "bounds")) for side in bounds]
    if any(side.shape not in ((1,), (len(names),)) for side in sides):
        raise ValueError(f"each side of bounds must be a number, or one for each of {names}")
    lower, upper = (np.broadcast_to(side, len(names)).copy() for side in sides)
    for name, low, high in zip(names, lower, upper, strict=True):
        if not (low <= high and low < np.inf and high > -np.inf):
            raise ValueError(
                f"bounds are infeasible: no value of {name!r} lies between {low} and {high}"
            )
    return Limits(lower, upper)
