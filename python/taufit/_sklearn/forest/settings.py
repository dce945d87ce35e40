"""How a forest's trees are grown, and the checks of the parameters that say so."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from taufit._base.arguments import as_choice, as_count, as_number


@dataclass(frozen=True)
class Settings:
    """How each tree is grown. ``src/quantile/forest/tree.rs`` describes the fields."""

    draws: int | None
    min_leaf: int
    features: int
    max_depth: int | None
    max_leaves: int | None


def given_size(value: Any, name: str, rows: int, rounded: Callable[[float], int]) -> int | None:
    """Return a number of rows, or None if it is left to be chosen."""
    if value is None or isinstance(value, str):
        as_choice(value or "auto", name, ("auto",))
        return None
    return _count_or_share(value, name, rows, rounded)


def feature_count(value: Any, columns: int) -> int:
    """Return the number of columns that ``max_features`` stands for."""
    if value is None:
        return columns
    if isinstance(value, str):
        rules = {"sqrt": math.sqrt, "log2": math.log2}
        return max(int(rules[as_choice(value, "max_features", tuple(rules))](columns)), 1)
    return min(_count_or_share(value, "max_features", columns, math.floor), columns)


def optional_limit(value: Any, name: str, minimum: int) -> int | None:
    """Return an integer of at least ``minimum``, or None."""
    return None if value is None else as_count(value, name, minimum)


def _count_or_share(value: Any, name: str, whole: int, rounded: Callable[[float], int]) -> int:
    if isinstance(value, Integral):
        return as_count(value, name, 1)
    share = as_number(value, name)
    if not 0.0 < share <= 1.0:
        raise ValueError(f"{name} must be an integer or a share in (0, 1], not {share}")
    return max(rounded(share * whole), 1)
