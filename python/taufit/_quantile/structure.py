"""The options that add structure to a quantile regression, and the solver that each needs."""

from typing import TYPE_CHECKING, Any, NamedTuple

from taufit._input.arguments import as_flag
from taufit._input.data import Data
from taufit._input.sparse import SparseTable

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit


class Request(NamedTuple):
    """The other arguments of a fit. All but ``start`` and ``progress`` have been checked."""

    data: Data
    levels: list[float]
    single: bool
    intercept: bool
    method: str
    settings: tuple[float, int, float] | None
    threads: int | None
    start: object
    progress: object


class Structure(NamedTuple):
    """The options as the user gave them; None or False where they did not."""

    absorb: Any = None
    l1: Any = None
    bounds: Any = None
    constraints: Any = None
    noncrossing: bool = False

    @property
    def given(self) -> list[str]:
        """The names of the options in use."""
        options = self._asdict().items()
        return [name for name, value in options if value is not None and value is not False]

    def beyond_sparse(self, method: str, start: object) -> list[str]:
        """Return the arguments that the sparse solver does not take."""
        names = [name for name in self.given if name not in ("absorb", "l1")]
        names += ["start"] * (start is not None)
        return names + [f"method={method!r}"] * (method in ("br", "pfn"))

    def wants_dense(self, x: SparseTable, method: str, start: object) -> bool:
        """Say whether to fit a dense copy of ``x`` in its place."""
        quicker = self.l1 is not None and method == "auto" and x.is_tall_and_full
        return self.absorb is None and (quicker or bool(self.beyond_sparse(method, start)))

    def solve(self, request: Request, stacklevel: int) -> "QuantileFit":
        """Fit with the solver for these options. ``stacklevel`` is for a warning from here."""
        if self.absorb is not None or isinstance(request.data.x, SparseTable):
            from taufit._sparse.fit import solve_sparse

            return solve_sparse(self, request, stacklevel + 1)
        from taufit._restricted.fit import solve_restricted

        return solve_restricted(self, request, stacklevel + 1)


def as_structure(
    absorb: Any, l1: Any, bounds: Any, constraints: Any, noncrossing: object
) -> Structure | None:
    """Return the options, or None for a plain fit."""
    if l1 is False or l1 is True:
        raise TypeError(f"l1 must be a number or one for each column, not {l1}")
    l1 = None if type(l1) in (float, int) and not l1 else l1
    joint = as_flag(noncrossing, "noncrossing")
    if absorb is None and l1 is None and bounds is None and constraints is None and not joint:
        return None
    return Structure(absorb, l1, bounds, constraints, joint)
