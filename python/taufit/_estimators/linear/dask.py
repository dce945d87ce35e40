"""Quantile regression on Dask collections."""

from taufit._base.arguments import as_levels, as_threads
from taufit._base.progress import reporting
from taufit._base.refusal import refuse
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Structure
from taufit._estimators.linear.start import as_start
from taufit._fit.exact import QuantileFit, Solution, Vertex
from taufit._fit.given import schema_of, warn_of_aliased
from taufit._model.model import Model
from taufit._training.dask.rows import DaskRows as DaskRows
from taufit._training.dask.training import OnDask


def solve_on_dask(
    rows: DaskRows,
    tau: object,
    fit_intercept: object,
    method: object,
    threads: object = None,
    start: object = None,
    progress: object = None,
    structure: Structure | None = None,
) -> QuantileFit:
    """Check the options and fit."""
    (levels, single), count = as_levels(tau), as_threads(threads)
    schema = schema_of(rows.x, rows.arguments["y"], fit_intercept)
    if structure is not None:
        refuse(structure.given[0], "on Dask collections")
    if (solver := as_method(method))[0] in ("br", "fn"):
        raise ValueError(
            f"method={method!r} needs all the rows in memory; on Dask use 'auto' or 'pfn'"
        )
    intercept = schema.intercept
    coef = None if start is None else as_start(start, rows.x, levels, intercept)
    with reporting(progress, len(levels), "level") as report:
        remote = rows.remote(rows.layout(intercept, count))
        coef, aliased, name, records, proof = remote.fit(levels, intercept, solver, coef, report)
    warn_of_aliased(schema, aliased)
    model = Model(schema._replace(rows=rows.x.rows), levels[0] if single else levels, coef, aliased)
    vertices = [Vertex._make(own)._replace(passes=rows.partitions.reads) for own in records]
    return QuantileFit(model, OnDask(model, rows, count, proof), Solution(name, vertices))
