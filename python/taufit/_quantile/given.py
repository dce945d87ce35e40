"""The data of a function that takes either X and y, or a formula and a frame."""

import sys
from collections import ChainMap
from typing import TYPE_CHECKING, Any, NamedTuple

from taufit._input.data import Data
from taufit._input.sparse import made_dense

if TYPE_CHECKING:
    from taufit._formula.design import Design
    from taufit._quantile.model import LinearModel


class Given(NamedTuple):
    """The rows to fit, and the design that made them if there was a formula."""

    data: Data
    intercept: object
    design: "Design | None"

    def attach(self, fit: "LinearModel") -> None:
        """Let a fit of these rows predict from frames, as one from `rq` does."""
        if made := self.design:
            fit._encoding, fit._source = made.encoding, made.source
            fit._incomplete_rows = made.source.frame.rows - fit.rows


def read(
    X: Any, y: Any, weights: Any, fit_intercept: object, others: dict[str, Any] | None = None
) -> Given:
    """Read the arguments. A formula's other names are looked up where the caller was called.

    ``others`` are further arguments that a formula's complete rows must have.
    """
    if not isinstance(X, str):
        return Given(Data(made_dense(X, "X"), y, weights), fit_intercept, None)
    from taufit._formula.design import design

    user = sys._getframe(2)
    made = design(X, y, weights, fit_intercept, ChainMap(user.f_locals, user.f_globals), others)
    if made.absorbed:
        raise ValueError("fixed effects after '|' are for tf.rq alone; here, write them as C(name)")
    return Given(made.data, made.intercept, made)
