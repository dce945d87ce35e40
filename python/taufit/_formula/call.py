"""A formula with its rows, some of which can be picked out."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from taufit._base.types import Integers
from taufit._formula.frame import taken


class Call(NamedTuple):
    """The arguments of ``rq`` that have a value for each row, or that say how rows are read."""

    formula: str
    frame: Any
    scope: Mapping[str, Any]
    weights: Any
    fit_intercept: object
    # The keys of which these rows are one group or some, if any. A formula's dot leaves them out.
    keys: Sequence[str] | None = None

    def among(self, rows: Integers) -> "Call":
        """Return the call for some rows of its `Frame`, in their order."""
        if len(rows) == self.frame.rows:
            return self
        outside = {name: taken(values, rows) for name, values in self.frame.added.items()}
        given = self.weights is not None and not isinstance(self.weights, str)
        return self._replace(
            frame=self.frame.take(rows),
            scope=ChainMap(outside, self.scope),  # type: ignore[arg-type]
            weights=taken(self.weights, rows) if given else self.weights,
        )
