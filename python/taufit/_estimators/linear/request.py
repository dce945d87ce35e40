"""The options of a linear quantile regression, checked."""

from typing import Any, NamedTuple

from taufit import _core
from taufit._base.arguments import as_flag
from taufit._base.options import Options
from taufit._base.types import Floats
from taufit._fit.given import Given
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._model.penalty import as_kind


class Order(NamedTuple):
    """What ``noncrossing`` asks beyond the order of the levels at the fitted rows."""

    # Links x coefficients. At a row x, the level k + 1 is at least ``x @ gaps[k]`` above level k.
    gaps: Floats | None = None
    # More rows at which that holds. Their responses are ignored.
    points: Data | None = None


class Structure(NamedTuple):
    """The options that add structure, as the user gave them; None or False where they did not."""

    absorb: Any = None
    l1: Any = None
    bounds: Any = None
    constraints: Any = None
    noncrossing: bool = False
    # The kind of penalty, unless it is the lasso. It has been checked.
    penalty: str | None = None
    # Only an additive fit has this.
    order: Order | None = None

    @property
    def given(self) -> list[str]:
        """The names of the options in use."""
        options = zip(self._fields, self, strict=True)
        return [name for name, value in options if value is not None and value is not False]

    def beyond_sparse(self, method: str, start: object) -> list[str]:
        """Return the arguments that the sparse solver does not take."""
        names = [name for name in self.given if name not in ("absorb", "l1", "penalty")]
        names += ["start"] * (start is not None)
        return names + [f"method={method!r}"] * (method in ("br", "pfn"))


def as_structure(
    absorb: Any,
    l1: Any,
    bounds: Any,
    constraints: Any,
    noncrossing: object,
    penalty: object = "lasso",
) -> Structure | None:
    """Return the options, or None for a plain fit."""
    if l1 is False or l1 is True:
        raise TypeError(f"l1 must be a number or one for each column, not {l1}")
    l1 = None if type(l1) in (float, int) and not l1 else l1
    joint = as_flag(noncrossing, "noncrossing")
    kind = None if as_kind(penalty) == "lasso" else str(penalty)
    if kind and l1 is None:
        raise ValueError(f"penalty={kind!r} needs its size: pass a positive l1")
    if kind and joint:
        raise ValueError(f"noncrossing=True cannot be combined with penalty={kind!r}")
    if absorb is None and l1 is None and bounds is None and constraints is None and not joint:
        return None
    return Structure(absorb, l1, bounds, constraints, joint, kind)


def require_no_cv(cv: object) -> None:
    """Raise for ``cv`` where there are no smooth terms."""
    if cv is not None:
        raise ValueError("cv applies only to a formula with smooth terms, s(...) or te(...)")


class Request(NamedTuple):
    """The other arguments of a fit. All but ``start`` and ``progress`` have been checked."""

    given: Given
    options: Options
    # One level, or a list of them, as it was given.
    tau: float | list[float]
    start: object
    progress: object

    def model(self, found: "_core.Fitted[Any]") -> Model:
        """Return the model that the core found."""
        return Model(self.given.schema, self.tau, found.coef, found.aliased)
