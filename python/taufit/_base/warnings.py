"""The package's warnings. Each points at the user's line, and an inner step can silence it.

``warnings.catch_warnings`` swaps the filters of the whole process. It hides other threads'
warnings meanwhile, and two threads that overlap in it leave a filter behind for good.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from taufit._base.public import caller, public

_SILENCED: ContextVar[tuple[type[Warning], ...]] = ContextVar("silenced", default=())


@public
class BootstrapWarning(UserWarning):
    """Some bootstrap draws have no solution. They are NaN, and the summaries leave them out."""


@public
class CollinearityWarning(UserWarning):
    """Some columns are combinations of earlier ones, and their coefficients were set to 0."""


@public
class ConvergenceWarning(UserWarning):
    """The chains have not mixed, so the draws may not represent the posterior."""


@public
class FailedFitWarning(UserWarning):
    """Some problems of a batch could not be fitted, and their coefficients are NaN."""


@public
class IdentificationWarning(UserWarning):
    """The data determines some levels poorly, or not at all, when their coefficients are NaN."""


@public
class InferenceWarning(UserWarning):
    """Some standard errors cannot be estimated. They are NaN, and the summary's notes say why."""


@public
class SupportWarning(UserWarning):
    """The two groups of a decomposition cover different values of X. Its notes say which."""


@contextmanager
def silenced(category: type[Warning]) -> Iterator[None]:
    """Make `warn` skip ``category``, in this thread alone."""
    token = _SILENCED.set((*_SILENCED.get(), category))
    try:
        yield
    finally:
        _SILENCED.reset(token)


def warn(warning: Warning) -> None:
    """Issue ``warning`` at the line that called the package, unless it is silenced."""
    if not isinstance(warning, _SILENCED.get()):
        warnings.warn(warning, stacklevel=caller().depth + 1)
