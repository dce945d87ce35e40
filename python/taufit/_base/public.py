"""The boundary between the package and its caller."""

import sys
from types import FrameType
from typing import NamedTuple, TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Mark a class as ``taufit.Name``, so that pickles do not name the file that defines it."""
    cls.__module__ = "taufit"
    return cls


class Caller(NamedTuple):
    """The innermost frame outside the package, and the number of frames inside it."""

    frame: FrameType
    depth: int


def caller() -> Caller:
    """Return the code that called the package."""
    frame, depth = sys._getframe(1), 0  # noqa: SLF001
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("taufit."):
        frame, depth = frame.f_back, depth + 1
    return Caller(frame, depth)
