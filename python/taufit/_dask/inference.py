"""The sums behind standard errors, for a fit on Dask."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from taufit import _core
from taufit._cached import cached_property
from taufit._dask.pieces import Pieces
from taufit._dask.rows import Layout
from taufit._extras import import_extra
from taufit._inference.clusters import Scores
from taufit._inference.frequency import require_whole
from taufit._inference.groups import Groups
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

    sandwich = DaskSandwich

    @property
    def scores(self) -> type[Scores]:  # type: ignore[override]
        """The sums by cluster. They need pandas, which a fit of Dask arrays does not."""
        import_extra("pandas", "dask", "Clustering on Dask")
        from taufit._dask.clusters import DaskScores

        return DaskScores

    def require_offered(self, se: str, clustered: bool) -> None:
        """Raise unless this method can be used."""
        if se not in ("ker", "nid"):
            raise ValueError(f"se={se!r} is not offered on Dask collections; use 'ker' or 'nid'")
        super().require_offered(se, clustered)

    def _read_weights(self, counts: bool) -> bool:
        rows, layout, _ = cast("DaskFit", self._fit)._on_dask(self._threads)
        if counts and rows.weights is not None:
            require_whole(rows.partitions.reduce(_total_count, _added, layout))
        return rows.weights is not None

    @cached_property
    def _groups(self) -> Groups:
        return cast("DaskFit", self._fit)._groups(self.frequency, self._threads)


def _total_count(pieces: Pieces, place: int, layout: Layout) -> Any:
    if (data := layout.data(pieces, place)) is None:
        return np.zeros(1)
    require_whole(data.weights)
    return np.sum(cast("Any", data.weights), dtype=np.float64, keepdims=True)


def _added(totals: list[Any], _: Layout) -> Any:
    return sum(totals)
