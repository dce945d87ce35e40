"""The fit of a formula with smooth terms: choose the penalties, then solve one exact program."""

from typing import TYPE_CHECKING, Any

import numpy as np

from taufit._base.arguments import as_levels
from taufit._estimators.additive.folds import as_folds, cross_validated
from taufit._estimators.additive.order import order_of
from taufit._estimators.additive.result import AdditiveFit, Smoothing, SmoothTerm
from taufit._estimators.additive.trials import Program, Rows
from taufit._estimators.additive.tuning import tuned
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Structure
from taufit._estimators.linear.solve import solve
from taufit._estimators.linear.terms import as_bounds, as_constraints, as_penalties, total_weight
from taufit._fit.given import Given

if TYPE_CHECKING:
    from taufit._formula.smooth import Penalised


def fit_additive(
    given: Given,
    tau: object,
    method: object,
    threads: int | None,
    start: object,
    progress: object,
    structure: Structure,
    cv: Any,
) -> AdditiveFit:
    """Fit the rows of a formula that has smooth terms."""
    smooths, x = given.smooths, given.data.x
    intercept = given.schema.intercept and not given.absorbed
    if structure.penalty:
        raise ValueError(f"penalty={structure.penalty!r} cannot be combined with smooth terms")
    if given.absorbed:
        shaped = ["shape"] * any(term.limits is not None for term in smooths)
        if refused := shaped + structure.beyond_sparse(as_method(method), start):
            raise ValueError(
                f"{refused[0]} cannot be combined with effects after '|'; write them as C(name)"
            )
    # This also names a bad weight.
    total_weight(given.data)
    structure = structure._replace(
        bounds=_sparing_smooths(structure.bounds, given),
        constraints=_with_shapes(structure.constraints, given),
    )
    l1 = np.zeros(x.columns) if structure.l1 is None else as_penalties(structure.l1, x)
    rough = np.zeros((len(smooths), x.columns), np.bool_)
    for mask, term in zip(rough, smooths, strict=True):
        mask[term.columns], l1[term.columns] = term.rough, 0
    program = Program(
        as_levels(tau)[0],
        intercept,
        threads,
        l1,
        rough,
        as_bounds(structure.bounds, x, intercept),
        as_constraints(structure.constraints, x, intercept),
    )
    penalties = np.array([term.settings.penalty for term in smooths], np.float64)
    folds = None if cv is None else as_folds(cv, given)
    if (free := np.isnan(penalties)).any():
        rows = Rows.of(given)
        penalties = tuned(program, rows, penalties)
        if folds:
            penalties = cross_validated(program, rows, folds, penalties, free)
    elif folds:
        raise ValueError("cv has nothing to choose: every smooth term has its penalty")
    structure = structure._replace(l1=program.l1(penalties))
    if structure.noncrossing and len(program.levels) > 1:
        structure = structure._replace(order=order_of(given, program, penalties))
    fit = solve(given, tau, method, threads, start, progress, structure)
    terms = [_record(*pair, intercept) for pair in zip(smooths, penalties.tolist(), strict=True)]
    return AdditiveFit(fit, Smoothing(terms))


def _record(term: "Penalised", penalty: float, intercept: bool) -> SmoothTerm:
    return SmoothTerm(
        name=term.name,
        variables=term.variables,
        by=term.by,
        by_levels=list(map(str, term.by_levels)),
        positions=[intercept + column for column in term.columns],
        penalised=term.rough.tolist(),
        penalty=penalty,
        tuned=term.settings.penalty is None,
        shapes=term.settings.shapes,
    )


def _sparing_smooths(bounds: Any, given: Given) -> Any:
    """Return the bounds, with a limit that all the slopes share kept to the linear terms."""
    from scipy.optimize import Bounds  # type: ignore[import-untyped]

    intercept = given.schema.intercept
    if (limits := as_bounds(bounds, given.data.x, intercept)) is None:
        return None
    for side, none in zip(limits, (-np.inf, np.inf), strict=True):
        if ((slopes := side[intercept:]) == side[-1]).all():
            slopes[[column for term in given.smooths for column in term.columns]] = none
    return Bounds(*limits)


def _with_shapes(constraints: Any, given: Given) -> Any:
    """Return the user's constraints, followed by those of each shape."""
    from scipy.optimize import LinearConstraint

    shapes, intercept = [], given.schema.intercept
    for term in given.smooths:
        if term.limits is not None:
            matrix = np.zeros((len(term.limits), intercept + given.schema.width))
            matrix[:, intercept:][:, term.columns] = term.limits
            shapes.append(LinearConstraint(matrix, 0))
    if not shapes or constraints is None:
        return shapes or constraints
    return [*(constraints if isinstance(constraints, (list, tuple)) else [constraints]), *shapes]
