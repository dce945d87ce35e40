"""Quantile regression on Dask collections."""

from collections.abc import Mapping
from typing import Any

from taufit._base.arguments import as_levels, as_threads
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.refusal import refuse
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Structure
from taufit._estimators.linear.start import as_start
from taufit._fit.exact import QuantileFit, Solution, Vertex
from taufit._fit.given import warn_of_aliased
from taufit._model.model import Model
from taufit._model.schema import Schema
from taufit._training.dask.formula import FormulaRows
from taufit._training.dask.rows import DaskRows as DaskRows
from taufit._training.dask.training import OnDask


def read_formula(
    formula: str, data: Any, weights: Any, fit_intercept: object, scope: Mapping[str, Any]
) -> tuple[DaskRows, Schema]:
    """Return the rows that a formula makes of a Dask frame, and their schema."""
    from taufit._formula.dask import dask_design

    design = dask_design(formula, data, weights, fit_intercept, scope)
    encoding = design.encoder.encoding
    schema = Schema(
        intercept=design.intercept,
        width=len(design.names),
        columns=design.names,
        response=encoding.response,
        rows=sum(design.lengths),
        incomplete_rows=design.incomplete_rows,
        formula=encoding,
    )
    return FormulaRows(design, data), schema


def require_plain(method: object, structure: Structure | None) -> None:
    """Raise for the options that need all the rows in memory."""
    if structure is not None:
        refuse(structure.given[0], "on Dask collections")
    if as_method(method) in ("br", "fn"):
        raise ValueError(
            f"method={method!r} needs all the rows in memory; on Dask use 'auto' or 'pfn'"
        )


def solve_on_dask(
    rows: DaskRows,
    schema: Schema,
    tau: object,
    method: object,
    threads: object = None,
    start: object = None,
    progress: object = None,
    structure: Structure | None = None,
) -> QuantileFit:
    """Check the options and fit."""
    (levels, single), count = as_levels(tau), as_threads(threads)
    require_plain(method, structure)
    intercept = schema.intercept
    options = Options(levels, intercept, count, method)
    if start is not None:
        options.start = as_start(start, rows.x, levels, intercept)
    with reporting(progress, len(levels), "level") as options.report:
        found = rows.remote(rows.layout(intercept, count)).fit(options)
    warn_of_aliased(schema, found.aliased)
    schema = schema._replace(rows=rows.x.rows)
    model = Model(schema, levels[0] if single else levels, found.coef, found.aliased)
    vertices = [Vertex.of(own)._replace(passes=rows.partitions.reads) for own in found.levels]
    training = OnDask(model, rows, count, found.proof)
    return QuantileFit(model, training, Solution(found.method, vertices))
