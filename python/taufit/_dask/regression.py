"""Quantile regression on Dask collections, and its result."""

import warnings
from typing import Any, NoReturn, cast

from taufit import _core
from taufit._dask.inference import DaskSums
from taufit._dask.residuals import Fitted, lazy_residuals
from taufit._dask.rows import DaskRows, Layout
from taufit._inference.groups import Groups
from taufit._input.arguments import as_flag, as_levels, as_threads
from taufit._input.arrays import is_dask
from taufit._input.data import Data
from taufit._progress import reporting
from taufit._quantile import goodness
from taufit._quantile.goodness import Totals
from taufit._quantile.method import as_method
from taufit._quantile.regression import collinearity_warning, require_columns
from taufit._quantile.result import QuantileFit
from taufit._quantile.solved import PASSES, Record
from taufit._quantile.start import as_start
from taufit._quantile.structure import Structure


def solve_on_dask(
    rows: DaskRows,
    tau: object,
    fit_intercept: object,
    method: object,
    threads: object = None,
    start: object = None,
    progress: object = None,
    structure: Structure | None = None,
) -> "DaskFit":
    """Check the options and fit. Warnings point at the caller of the caller."""
    levels, single = as_levels(tau)
    intercept, count = as_flag(fit_intercept, "fit_intercept"), as_threads(threads)
    if structure is not None:
        raise ValueError(f"{structure.given[0]} is not offered on Dask collections")
    if (solver := as_method(method))[0] in ("br", "fn"):
        raise ValueError(
            f"method={method!r} needs all the rows in memory; on Dask use 'auto' or 'pfn'"
        )
    if not intercept:
        require_columns(rows.x)
    coef = None if start is None else as_start(start, rows.x, levels, intercept)
    with reporting(progress, len(levels), "level") as report:
        remote = rows.remote(rows.layout(intercept, count))
        coef, aliased, name, records, proof = remote.fit(levels, intercept, solver, coef, report)
    if aliased:
        warnings.warn(collinearity_warning(rows.x, aliased, intercept), stacklevel=3)
    reads = rows.partitions.reads
    records = [cast("Record", (*own[:PASSES], reads, *own[PASSES + 1 :])) for own in records]
    solution = coef, aliased, name, records, proof
    return DaskFit(cast("Data", rows), levels, single, intercept, count, solution)


def null_losses(rows: DaskRows, levels: list[float], threads: int | None) -> list[float]:
    """Return the loss of an intercept alone at each level."""
    y = rows.arguments["y"]
    if not is_dask(y, rows.weights):
        return goodness.null_losses(Data(y, y, rows.weights), levels, threads)
    alone = DaskRows(None, y, rows.weights, rows.weights_name)
    fit = solve_on_dask(alone, levels, True, "auto", threads, progress=False)
    return list(map(float, fit.loss))


class DaskFit(QuantileFit):
    """A `QuantileFit` whose training rows are Dask collections. Its pickle is a plain one."""

    _sums = DaskSums

    @property
    def residuals(self) -> Any:
        """The residuals as a lazy collection, with the index and the partitions of y."""
        rows, layout, proof = self._on_dask(self._threads)
        fitted = Fitted(layout, proof.to_bytes(), self._levels, self._single)
        return lazy_residuals(rows.arguments["X"], rows.arguments["y"], fitted)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (QuantileFit,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        # Saving reads no rows, so it keeps the goodness of fit only if that was asked for.
        return {**self.__dict__, "_training": None}

    def _on_dask(self, threads: int | None) -> tuple[DaskRows, Layout, _core.Proof]:
        assert self._training is not None
        rows, proof = cast("tuple[DaskRows, _core.Proof]", self._training)
        return rows, rows.layout(self._intercept, threads), proof

    def _groups(self, frequency: bool, threads: int | None) -> Groups:
        rows, layout, proof = self._on_dask(threads)
        return Groups(*rows.remote(layout).groups(proof, frequency))

    def _measure(self, what: str) -> Totals:
        if self._totals is None:
            rows, groups = self._on_dask(self._threads)[0], self._groups(False, self._threads)
            self._null_losses = null_losses(rows, self._levels, self._threads)
            self._totals = Totals(round(groups.rows), groups.weight)
        return self._totals

    def _training_rows(self, what: str) -> NoReturn:
        hints = {"plot(least_squares=True)": "; pass least_squares=False"}
        raise ValueError(
            f"{what} is not offered for a fit on Dask collections, since it needs all the rows in "
            f"memory{hints.get(what, '')}"
        )
