"""From checked rows to an exact fit, by the solver that the options and the storage need."""

from taufit import _core
from taufit._base.arguments import as_levels, as_threads
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Request, Structure
from taufit._estimators.linear.restricted import solve_restricted
from taufit._estimators.linear.reweighting import solve_reweighted
from taufit._estimators.linear.sparse import solve_sparse
from taufit._estimators.linear.start import as_start
from taufit._fit.exact import QuantileFit
from taufit._fit.given import Given, warn_of_aliased
from taufit._input.sparse import SparseTable
from taufit._model.model import Model
from taufit._training.exact import Dense


def solve(
    given: Given,
    tau: object,
    method: object = "auto",
    threads: object = None,
    start: object = None,
    progress: object = None,
    structure: Structure | None = None,
) -> QuantileFit:
    """Check the options and fit."""
    sparse = isinstance(given.data.x, SparseTable)
    if structure is not None or sparse:
        name, (levels, single) = as_method(method), as_levels(tau)
        options = Options(levels, given.schema.intercept, as_threads(threads), method)
        asked, shaped = structure or Structure(), levels[0] if single else levels
        if asked.absorb is not None or (sparse and not asked.beyond_sparse(name, start)):
            return solve_reweighted(
                solve_sparse, asked, Request(given, options, shaped, start, progress)
            )
        if sparse:
            given = given._replace(data=given.data.made_dense())
        if structure is not None:
            return solve_reweighted(
                solve_restricted, structure, Request(given, options, shaped, start, progress)
            )
    training, found = solve_plain(given, tau, method, threads, start, progress)
    return QuantileFit(training.model, training, found)


def solve_plain(
    given: Given, tau: object, method: object, threads: object, start: object, progress: object
) -> tuple[Dense, "_core.Fitted[_core.Proof]"]:
    """Fit dense rows with no structure. The training holds the model."""
    levels, single = as_levels(tau)
    as_method(method)
    data, schema = given.data, given.schema
    options = Options(levels, schema.intercept, as_threads(threads), method)
    if start is not None:
        options.start = as_start(start, data.x, levels, schema.intercept)
    try:
        # One level has no parts to count, and even an idle context would show in a small fit.
        if single and progress is None:
            found = _core.fit(data, options)
        else:
            with reporting(progress, len(levels), "level") as options.report:
                found = _core.fit(data, options)
    except _core.BadValue as error:
        raise data.explain(error) from None
    if aliased := found.aliased:
        warn_of_aliased(schema, aliased)
    model = Model(schema, levels[0] if single else levels, found.coef, aliased)
    return Dense(model, data, given.source, options.threads, found.proof), found
