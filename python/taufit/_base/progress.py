"""A progress bar for long work in the core."""

import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING, Any

from taufit._base.arguments import as_flag

if TYPE_CHECKING:
    from taufit._core import Progress

# Seconds before a bar appears unasked. Shorter work is over before anyone wonders about it.
_DELAY = 1.5
_SILENT = nullcontext()


def reporting(progress: object, total: int, unit: str) -> "AbstractContextManager[Progress]":
    """Return a context that yields the core's callback, for work of ``total`` parts.

    ``progress`` is the user's argument: True shows a bar and False none. None shows one in a
    terminal or notebook, once work of several parts has run for a while, and clears it at the end.
    ``unit`` names one part, such as "level".
    """
    if progress is None:
        return _Reporter(total, unit, forced=False) if total > 1 else _SILENT
    shown = as_flag(progress, "progress") and _has_stream()
    return _Reporter(total, unit, forced=True) if shown else _SILENT


class _Reporter:
    """Opens the bar as late as it can, so that quick work never imports tqdm."""

    __slots__ = ("_bar", "_forced", "_started", "_total", "_unit")

    def __init__(self, total: int, unit: str, forced: bool) -> None:
        self._total, self._unit, self._forced = total, unit, forced
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        self._started = monotonic()
        if self._forced:
            self._open(0)
        return self._report

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            if error is None:
                self._report(self._total)
            self._bar.close()

    def _report(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif monotonic() - self._started >= _DELAY and _is_watched():
            self._open(done)

    def _open(self, done: int) -> None:
        # Without ipywidgets, tqdm.auto warns in a notebook before it falls back to text.
        widgets = _in_notebook() and find_spec("ipywidgets") is not None
        self._bar = import_module("tqdm.auto" if widgets else "tqdm").tqdm(
            total=self._total, initial=done, unit=self._unit, leave=self._forced, miniters=0
        )


def _has_stream() -> bool:
    """Whether a bar could be written. Under pythonw there is no stream, and a daemon closes it."""
    return sys.stderr is not None and not getattr(sys.stderr, "closed", False)


def _is_watched() -> bool:
    return _has_stream() and (_in_notebook() or getattr(sys.stderr, "isatty", bool)())


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
