"""Work for the workers, sealed with the version of taufit that may do it."""

from collections.abc import Callable
from importlib import import_module
from pickle import loads
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from taufit import _dask


def sealed(function: Callable[..., Any], *shared: Any) -> Callable[..., Any]:
    """Return a function that calls this one with ``shared`` after its own arguments.

    Another version of taufit may lack the names in a pickle, or misread a request. So the result
    is a closure, which travels as code, and it opens the pickle only after its check.
    """
    wanted, work = _dask.VERSION, cloudpickle.dumps((function, shared))

    def taufit_task(*arguments: Any) -> Any:
        found = getattr(import_module("taufit._dask"), "VERSION", "0.1.0")
        if found != wanted:
            raise RuntimeError(
                f"the client has taufit {wanted}, but a worker has taufit {found}; install the "
                "same version on every worker"
            )
        function, shared = loads(work)
        return function(*arguments, *shared)

    return taufit_task
