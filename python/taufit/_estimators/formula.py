"""From the arguments of `rq` to the estimator that its frame and its terms need."""

from functools import partial
from typing import Any, NamedTuple

from taufit._base.arguments import as_levels
from taufit._base.options import Options
from taufit._base.refusal import refuse
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Structure, require_no_cv
from taufit._estimators.linear.solve import solve
from taufit._fit.exact import QuantileFit
from taufit._fit.given import read_call
from taufit._formula.call import Call as Call
from taufit._input.arrays import is_dask


class Asked(NamedTuple):
    """The options of `rq` that are the same for any rows."""

    tau: object
    method: object
    threads: int | None
    start: object
    progress: object
    structure: Structure | None
    cv: Any


def fit_formula(call: Call, asked: Asked, by: Any) -> Any:
    """Fit the frame, or each of its groups."""
    if is_dask(call.frame):
        return _on_dask(call, asked, by)
    if by is None:
        return _in_memory(asked, call)
    from taufit._estimators.grouped.estimator import fit_by

    (levels, single), structure = as_levels(asked.tau), asked.structure
    batched = structure is None or set(structure.given) <= {"l1", "bounds", "constraints"}
    together = as_method(asked.method) == "auto" and asked.cv is None and batched
    fit_alone = partial(_in_memory, asked._replace(progress=False))
    options, tau = Options(levels, True, asked.threads), levels[0] if single else levels
    return fit_by(call, by, tau, options, structure, asked.progress, fit_alone, together)


def _in_memory(asked: Asked, call: Call) -> QuantileFit:
    tau, method, threads, start, progress, structure, cv = asked
    reading = partial(read_call, call, sparse=True, effects=True, threads=threads)
    given = reading(hopeful=True, smooths=True)
    if given.absorbed:
        structure = (structure or Structure())._replace(absorb=given.absorbed)
    if given.smooths:
        from taufit._estimators.additive.estimator import fit_additive

        structure = structure or Structure()
        return fit_additive(given, tau, method, threads, start, progress, structure, cv)
    require_no_cv(cv)
    try:
        return solve(given, tau, method, threads, start, progress, structure)
    except ValueError:
        if not given.unchecked:
            raise
    # The core may have met a gap, whose row a careful reading leaves out.
    return solve(reading(), tau, method, threads, start, progress, structure)


def _on_dask(call: Call, asked: Asked, by: Any) -> QuantileFit:
    from taufit._estimators.linear.dask import read_formula, require_plain, solve_on_dask

    tau, method, threads, start, progress, structure, cv = asked
    if by is not None:
        refuse(
            "by", "on Dask collections; compute the columns in use, or fit within map_partitions"
        )
    require_no_cv(cv)
    require_plain(method, structure)
    as_levels(tau)
    rows, schema = read_formula(
        call.formula, call.frame, call.weights, call.fit_intercept, call.scope
    )
    return solve_on_dask(rows, schema, tau, method, threads, start, progress)
