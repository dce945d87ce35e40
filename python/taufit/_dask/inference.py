"""The sums behind standard errors, for a fit on Dask."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from taufit import _core
from taufit._dask.clusters import DaskScores
from taufit._dask.groups import DaskGroups, count_marks
from taufit._inference.frequency import require_whole
from taufit._inference.sandwich import Sandwich
from taufit._inference.sums import Sums

if TYPE_CHECKING:
    from taufit._dask.regression import DaskFit
    from taufit._quantile.result import QuantileFit


class DaskSandwich(Sandwich):
    """A `Sandwich` whose sums the workers form."""

    @staticmethod
    def _sum(
        fit: "QuantileFit",
        settings: tuple[str, bool, bool],
        threads: int | None,
        report: "_core.Progress",
    ) -> Any:
        rows, layout, proof = cast("DaskFit", fit)._on_dask(threads)
        return rows.remote(layout).sandwich(proof, settings, report)


class DaskSums(Sums):
    """`Sums` for the methods that need nothing for each row on the client."""

    def __init__(self, fit: "QuantileFit", se: object, counts: bool) -> None:
        if se in ("iid", "rank", "boot"):
            raise ValueError(f"se={se!r} is not offered on Dask collections; use 'ker' or 'nid'")
        rows, layout, _ = cast("DaskFit", fit)._on_dask(fit._threads)
        self.frequency = counts and rows.weights is not None
        columns = np.flatnonzero(~fit.aliased[fit._intercept :])
        marks = count_marks(rows, layout, columns, self.frequency)
        if self.frequency:
            require_whole(np.rint(marks.sums[1, :1] * marks.heaviest))
        self.weights = None if rows.weights is None else np.array([marks.lightest, marks.heaviest])
        self.groups = DaskGroups(fit, marks, self.frequency)
        self.sandwich, self.scores = DaskSandwich, DaskScores
