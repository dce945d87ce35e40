"""Warnings that an inner step can be told to keep to itself.

``warnings.catch_warnings`` swaps the filters of the whole process. It hides other threads'
warnings meanwhile, and two threads that overlap in it leave a filter behind for good.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SILENCED: ContextVar[tuple[type[Warning], ...]] = ContextVar("silenced", default=())


@contextmanager
def silenced(category: type[Warning]) -> Iterator[None]:
    """Make `warn` skip ``category``, in this thread alone."""
    token = _SILENCED.set((*_SILENCED.get(), category))
    try:
        yield
    finally:
        _SILENCED.reset(token)


def warn(warning: Warning, stacklevel: int) -> None:
    """Issue ``warning`` unless it is silenced."""
    if not isinstance(warning, _SILENCED.get()):
        warnings.warn(warning, stacklevel=stacklevel + 1)
