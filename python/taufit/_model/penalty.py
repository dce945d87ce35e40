"""The lasso and its concave relatives: the value of each penalty, and its slope.

Each is a function p(t) of a coefficient's size t, with a parameter l that is the user's ``l1``.
"""

from typing import NamedTuple

import numpy as np

from taufit._base.types import Floats

# Each kind, and what printed results call it, before the word "penalty".
TITLES = {"lasso": "an l1", "scad": "a SCAD", "mcp": "an MCP", "adaptive": "an adaptive l1"}
# The penalty is flat from this many times l on. Both are the customary values.
_SCAD_REACH, _MCP_REACH = 3.7, 3.0


class Reweighting(NamedTuple):
    """A kind of penalty, and the l1 of the last weighted lasso, as levels x columns of X."""

    kind: str
    l1: Floats


def as_kind(penalty: object) -> str:
    """Return the name of a kind of penalty, having checked it."""
    if isinstance(penalty, str) and penalty in TITLES:
        return penalty
    raise (ValueError if isinstance(penalty, str) else TypeError)(
        f"penalty must be one of {', '.join(map(repr, TITLES))}, not {penalty!r}"
        + "; its size is a separate argument" * (not isinstance(penalty, str))
    )


def shares_of_l1(kind: str, l1: Floats, slopes: Floats) -> Floats:
    """Return the factors on ``l1`` in the lasso that follows these slopes: p'(t) / l.

    For the adaptive lasso they are 1 / t, and so infinite at 0. Where l is 0, they are 1.
    """
    sizes = np.abs(slopes)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        if kind == "scad":
            shares = np.clip((_SCAD_REACH - sizes / l1) / (_SCAD_REACH - 1), 0, 1)
        elif kind == "mcp":
            shares = np.maximum(1 - sizes / l1 / _MCP_REACH, 0)
        else:
            shares = 1 / sizes
    return np.where(l1 > 0, shares, 1.0)


def penalty_values(kind: str, l1: Floats, slopes: Floats) -> Floats:
    """Return the sum of p(t) over the last axis. For a lasso, ``l1`` includes any weights."""
    sizes = np.abs(slopes)
    # A coefficient at 0 costs nothing, even if its l1 is infinite.
    l1 = np.where(sizes > 0, l1, 0.0)
    if kind == "scad":
        t = np.minimum(sizes, _SCAD_REACH * l1)
        values = l1 * t - np.maximum(t - l1, 0) ** 2 / (2 * (_SCAD_REACH - 1))
    elif kind == "mcp":
        t = np.minimum(sizes, _MCP_REACH * l1)
        values = l1 * t - t**2 / (2 * _MCP_REACH)
    else:
        values = l1 * sizes
    return np.asarray(values.sum(axis=-1))
