"""The arguments that say what to fit and to which rows, checked and as the core takes them."""

import math
from typing import Any

from taufit._base.arguments import as_flag, as_level, as_number
from taufit._input.arrays import is_dask

# (shape, loss, tau, y_min, y_max). The core reads tau only for the quantile loss.
Model = tuple[str, str, float, float, float]

_LOSSES = {"squared": "squared", "absolute": "quantile", "quantile": "quantile", "max": "max"}


def as_loss(loss: object, tau: object) -> tuple[str, float]:
    """Return "squared", "quantile" or "max", and the level; absolute loss is the quantile 0.5."""
    if not isinstance(loss, str) or loss not in _LOSSES:
        kind = ValueError if isinstance(loss, str) else TypeError
        raise kind(f"loss must be 'squared', 'absolute', 'quantile' or 'max', not {loss!r}")
    if loss == "quantile":
        if tau is None:
            raise ValueError("loss='quantile' needs tau, a level strictly between 0 and 1")
        return "quantile", as_level(tau, "tau")
    if tau is not None:
        raise ValueError(f"tau applies only to loss='quantile', but loss is {loss!r}")
    return _LOSSES[loss], 0.5


def as_bounds(y_min: object, y_max: object) -> tuple[float, float]:
    """Return the bounds on fitted values; one that is None becomes infinite."""
    lower = -math.inf if y_min is None else as_number(y_min, "y_min")
    upper = math.inf if y_max is None else as_number(y_max, "y_max")
    if not lower < math.inf:
        raise ValueError(f"y_min must be finite, -inf or None, not {lower}")
    if not upper > -math.inf:
        raise ValueError(f"y_max must be finite, inf or None, not {upper}")
    if lower > upper:
        raise ValueError(f"y_min ({lower}) must not exceed y_max ({upper})")
    return lower, upper


def as_model(increasing: object, loss: object, tau: object, y_min: object, y_max: object) -> Model:
    """Return the core's description of a monotone fit."""
    shape = "increasing" if as_flag(increasing, "increasing") else "decreasing"
    return (shape, *as_loss(loss, tau), *as_bounds(y_min, y_max))


def in_memory(columns: dict[str, Any], purpose: str) -> dict[str, Any]:
    """Return the columns of a fit that needs all its rows at once, collected from Dask."""
    if not is_dask(*columns.values()):
        return columns
    from taufit._dask.collect import collected

    return collected(columns, purpose)
