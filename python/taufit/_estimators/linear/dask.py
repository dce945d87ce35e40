"""Quantile regression on Dask collections."""

from taufit._base.arguments import as_levels, as_threads
from taufit._base.options import Options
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
    if as_method(method) in ("br", "fn"):
        raise ValueError(
            f"method={method!r} needs all the rows in memory; on Dask use 'auto' or 'pfn'"
        )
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
