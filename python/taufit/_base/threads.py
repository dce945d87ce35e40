"""Lets threadpoolctl list and limit our threads, as it does those of BLAS and OpenMP."""

import threadpoolctl

from taufit import _core


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """threadpoolctl's view of the extension."""

    user_api = "taufit"
    internal_api = "rayon"
    filename_prefixes = ("_core",)
    check_symbols = ("taufit_core",)

    def get_num_threads(self) -> int:
        """Return the threads that a large call would use."""
        return _core.thread_count(None)

    def set_num_threads(self, num_threads: int) -> None:
        """Limit the threads of every later call."""
        _core.limit_threads(max(num_threads, 0))

    def get_version(self) -> str:
        """Return the version of taufit."""
        return _core.VERSION


threadpoolctl.register(Controller)
