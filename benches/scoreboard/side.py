"""A side is one way to solve a problem: one of our calls, a peer, or a yardstick."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Generic, Literal, Protocol, TypeVar

from .problem import Array
from .timing import Call, NoResultError, Timing, time_in_child


class Scored(Protocol):
    """What the scoreboard needs from a problem of any kind."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""

    @property
    def rounding(self) -> float:
        """A difference in loss that rounding alone can explain."""

    def loss(self, answer: Array, /) -> float:
        """Return the objective at a side's answer."""


P = TypeVar("P", bound=Scored)

# An exact side counts as a rival if its loss is optimal, and an approximate one never does.
# A yardstick solves another problem, so it always counts and its loss is not checked.
Kind = Literal["exact", "approximate", "yardstick"]


@dataclass(frozen=True)
class Side(Generic[P]):
    """A named way to time a problem. It is skipped above ``max_cells`` rows times columns."""

    name: str
    time: Callable[[P], Timing]
    kind: Kind = "exact"
    is_peer: bool = True
    max_cells: float = math.inf


def in_python(module: str, prepare: Callable[[ModuleType, P], Call]) -> Callable[[P], Timing]:
    """Make ``Side.time`` from ``prepare(module, problem)``, which returns the call to time."""

    def time(problem: P) -> Timing:
        try:
            # Imported in the parent, so that each child need not import it again.
            imported = importlib.import_module(module)
        except Exception as error:
            raise NoResultError(f"cannot import {module}: {error}") from error
        return time_in_child(lambda: prepare(imported, problem))

    return time
