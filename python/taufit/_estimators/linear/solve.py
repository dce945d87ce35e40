"""From checked rows to an exact fit, by the solver that the options and the storage need."""

from taufit import _core
from taufit._base.arguments import as_levels, as_threads
from taufit._base.progress import reporting
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Request, Structure, solution
from taufit._estimators.linear.restricted import solve_restricted
from taufit._estimators.linear.sparse import solve_sparse
from taufit._estimators.linear.start import as_start
from taufit._fit.exact import QuantileFit, Solution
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
    if structure is not None or type(given.data.x) is SparseTable:
        options, (name, settings) = structure or Structure(), as_method(method)
        request = Request(
            given, *as_levels(tau), name, settings, as_threads(threads), start, progress
        )
        if options.absorb is not None:
            return solve_sparse(options, request)
        if type(given.data.x) is SparseTable and not options.beyond_sparse(name, start):
            return solve_sparse(options, request)
        given = given._replace(data=given.data.made_dense())
        if structure is not None:
            return solve_restricted(structure, request._replace(given=given))
    training, found = solve_plain(given, tau, method, threads, start, progress)
    return QuantileFit(training.model, training, found)


def solve_plain(
    given: Given, tau: object, method: object, threads: object, start: object, progress: object
) -> tuple[Dense, Solution]:
    """Fit dense rows with no structure. The training holds the model."""
    levels, single = as_levels(tau)
    name, settings = as_method(method)
    count, data = as_threads(threads), given.data
    schema = given.schema
    coef = None if start is None else as_start(start, data.x, levels, schema.intercept)
    arguments = data.x.values, data.y, data.weights, levels, schema.intercept, name, settings, count
    try:
        # One level has no parts to count, and even an idle context would show in a small fit.
        if single and progress is None:
            coef, aliased, name, records, proof = _core.fit(*arguments, coef)
        else:
            with reporting(progress, len(levels), "level") as report:
                coef, aliased, name, records, proof = _core.fit(*arguments, coef, report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    if aliased:
        warn_of_aliased(schema, aliased)
    model = Model(schema, levels[0] if single else levels, coef, aliased)
    return Dense(model, data, given.source, count, proof), solution(name, records)
