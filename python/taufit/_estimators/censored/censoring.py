"""The arguments that describe the censoring, checked and in the form that the core reads."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice, as_count, as_number, as_positive
from taufit._estimators.censored.heaps import require_limits_at_heaps
from taufit._input.alignment import add_aligned
from taufit._input.data import Data, as_vector, bad_value, require_rows

if TYPE_CHECKING:
    from taufit._formula.design import Source

TITLES = {
    "powell": "Powell",
    "three-step": "Chernozhukov-Hong",
    "portnoy": "Portnoy",
    "peng-huang": "Peng-Huang",
    "wang-wang": "Wang-Wang",
}
_FOR_LIMITS = ("powell", "three-step")
_ON_A_GRID = ("portnoy", "peng-huang")
# The walk's error is far below the standard error with this many, up to millions of rows.
_STEPS = 100
_MOST_STEPS = 1_000_000
# A response is at its limit within this many roundings, as when each is the result of a logarithm.
_ROUNDINGS = 2


class Censoring(NamedTuple):
    """The method and what it needs. The arrays are copies, and empty where they do not apply."""

    method: str
    events: NDArray[np.bool_]
    # How far each response is above its lower limit and below its upper one; or one infinity.
    below: NDArray[np.float64]
    above: NDArray[np.float64]
    steps: int
    bandwidth: float | None

    @property
    def has_limits(self) -> bool:
        """Whether the limits are known for every row."""
        return self.method in _FOR_LIMITS

    @property
    def censored(self) -> NDArray[np.bool_]:
        """The mask of the rows that are censored."""
        return (self.below == 0) | (self.above == 0) if self.has_limits else ~self.events


class Arguments(NamedTuple):
    """The user's arguments, and for a formula the frame's row for each of the data's."""

    event: Any
    lower: Any
    upper: Any
    method: object
    steps: object
    bandwidth: object
    rows: NDArray[np.intp] | None = None

    def by_row(self) -> dict[str, Any]:
        """Return the arguments that name a column, or have a value for each row."""
        given = {"event": self.event, "lower": self.lower, "upper": self.upper}
        return {name: one for name, one in given.items() if isinstance(one, str) or np.ndim(one)}

    def of_frame(self, source: "Source") -> "Arguments":
        """Return the options for the rows that a formula kept."""
        kept: dict[str, Any] = {n: source.numbers(one, n) for n, one in self.by_row().items()}
        return self._replace(rows=source.rows, **kept)

    def checked(self, data: Data) -> Censoring:
        """Return the censoring of ``data``."""
        method = self._method()
        steps = _STEPS if self.steps is None else as_count(self.steps, "steps", 10)
        if steps > _MOST_STEPS:
            raise ValueError(f"steps must be at most {_MOST_STEPS:,}, not {steps:,}")
        bandwidth = None if self.bandwidth is None else as_positive(self.bandwidth, "bandwidth")
        if self.event is not None:
            events = self._events(_by_row(self.event, "event", data))
            return Censoring(method, events, np.empty(0), np.empty(0), steps, bandwidth)
        below, above = self._room("lower", data), self._room("upper", data)
        if (both := (below == 0) & (above == 0)).any():
            raise ValueError(f"lower must be below upper, but is not at {self._place(both)}")
        return Censoring(method, np.empty(0, np.bool_), below, above, steps, bandwidth)

    def _method(self) -> str:
        method = as_choice(self.method, "method", ("auto", *TITLES))
        limited = self.lower is not None or self.upper is not None
        if limited == (self.event is not None):
            raise ValueError(
                "give either event, for random censoring, or the known limits lower and upper"
                + ", but not both" * limited
            )
        if method == "auto":
            method = "powell" if limited else "portnoy"
        if limited != (method in _FOR_LIMITS):
            needed, got = ("event", "lower or upper") if limited else ("lower or upper", "event")
            raise ValueError(f"method={method!r} needs {needed}, not {got}")
        for name, methods in (("steps", _ON_A_GRID), ("bandwidth", ("wang-wang",))):
            if getattr(self, name) is not None and method not in methods:
                raise ValueError(f"{name} does not apply to method={method!r}")
        return method

    def _events(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        events: NDArray[np.bool_] = values == 1
        if (bad := ~events & (values != 0)).any():
            if not np.isfinite(value := float(values[bad.argmax()])):
                raise bad_value("event", self._place(bad), value)
            raise ValueError(
                f"event must be 1 or True for an event and 0 or False for a censored row, but is "
                f"{value:g} at {self._place(bad)}"
            )
        return events

    def _room(self, name: str, data: Data) -> NDArray[np.float64]:
        if (limit := getattr(self, name)) is None:
            return np.array([np.inf])
        if not (finite := np.isfinite(data.y)).all():
            raise bad_value("y", self._place(~finite), data.y[finite.argmin()])
        if name in self.by_row():
            limits = _by_row(limit, name, data)
        else:
            number = limit[()] if isinstance(limit, np.ndarray) else limit
            kind = np.float32 if isinstance(number, np.float32) else np.float64
            limits = np.broadcast_to(kind(as_number(number, name)), len(data.y))
        if (missing := np.isnan(limits)).any():
            raise ValueError(f"{name} is NaN at {self._place(missing)}; for no limit, use infinity")
        room = np.subtract(
            *((data.y, limits) if name == "lower" else (limits, data.y)), dtype=float
        )
        # In single precision, the nearest that y can come to its limit may be on either side.
        if np.float32 in (data.y.dtype, limits.dtype):
            with np.errstate(over="ignore"):
                room[data.y.astype(np.float32) == limits.astype(np.float32)] = 0.0
        room[
            np.abs(room) <= _ROUNDINGS * np.finfo(np.float64).eps * np.abs(data.y, dtype=float)
        ] = 0.0
        if (beyond := room < 0).any():
            row, clip = beyond.argmax(), "maximum" if name == "lower" else "minimum"
            end = data.y.min() if name == "lower" else data.y.max()
            example = "" if name in self.by_row() else f", such as {name}={float(end)!r}"
            raise ValueError(
                f"y is {data.y[row]} at {self._place(beyond)}, which is beyond its {name} limit "
                f"of {limits[row]}. If y is censored already, write the limit unrounded and on "
                f"the scale of y{example}. To censor such rows, pass np.{clip}(y, {name})"
            )
        require_limits_at_heaps(name, data.y, limits, room, data.weights)
        return np.ascontiguousarray(room)

    def _place(self, mask: NDArray[np.bool_]) -> str:
        return f"row {mask.argmax() if self.rows is None else self.rows[mask.argmax()]}"


def _by_row(values: Any, name: str, data: Data) -> NDArray[Any]:
    if isinstance(values, str):
        raise TypeError(f"{name} is the name {values!r}, which needs a formula and a data frame")
    vector = as_vector(values, name)
    require_rows(len(vector), len(data.y), name)
    add_aligned(data, {name: values})
    return vector
