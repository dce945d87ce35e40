"""The fits of ``rq(..., by=)``. Each group gets what it would get if its rows were the frame."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from taufit import _core
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.types import Integers
from taufit._base.warnings import CollinearityWarning, silenced
from taufit._estimators.batch.solve import Failure, Problems, solve_batch, warn_of_failures
from taufit._estimators.grouped.groups import Groups
from taufit._estimators.grouped.member import Alone, Family, FamilyRows
from taufit._estimators.grouped.result import GroupedFits
from taufit._estimators.linear.request import Structure
from taufit._estimators.linear.terms import terms_for_unit_weight
from taufit._fit.exact import QuantileFit
from taufit._fit.given import read_call, warn_of_aliased
from taufit._formula.call import Call
from taufit._formula.columns import take
from taufit._formula.frame import Frame
from taufit._formula.groups import ALONE, families, key_names, keys_in
from taufit._formula.parse import columns_used
from taufit._input.data import Table
from taufit._input.keys import grouping, members
from taufit._input.labels import as_labels
from taufit._input.sparse import SparseTable


@dataclass
class _Found:
    """What has been fitted so far."""

    families: list[Family] = field(default_factory=list)
    rows: list[FamilyRows] = field(default_factory=list)
    alone: list[Alone] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    done: int = 0


def fit_by(
    call: Call,
    by: Any,
    tau: float | list[float],
    options: Options,
    structure: Structure | None,
    progress: object,
    fit_alone: Callable[[Call], QuantileFit],
    together: bool,
) -> GroupedFits:
    """Fit each group. If the options allow it, those that are alike are solved ``together``."""
    names = key_names(by)
    reserved = [*(names or []), *([call.weights] if isinstance(call.weights, str) else [])]
    frame = Frame(call.frame, "data", needs=lambda own: columns_used(call.formula, own, reserved))
    call = call._replace(frame=frame, keys=names or [])
    keys, codes = grouping(keys_in(frame, by), names is not None)
    count, found = keys.count_of_groups, _Found()
    kinds = families(call.formula, frame, call.scope, reserved, call.weights, codes)
    kinds = kinds if together else np.full(count, ALONE)

    with reporting(progress, count, "group") as report:
        options.report = report and (lambda done: report(found.done + done))
        for rows in members(np.append(kinds, ALONE)[codes], int(kinds.max()) + 1):
            if len(rows) and not _add_family(
                found, call.among(rows), codes[rows], options, structure
            ):
                kinds[codes[rows]] = ALONE
        if (apart := np.flatnonzero(kinds == ALONE).tolist()) != []:
            rows_of = members(codes, count)
            for group in apart:
                _add_alone(found, group, call.among(rows_of[group]), fit_alone)
                if report:
                    report(found.done)

    failures = sorted(found.failures)
    if len(failures) == count:
        raise ValueError(f"no group could be fitted. In {keys.describe(0)}: {failures[0].reason}")
    groups = Groups(keys, tau, frame.rows, found.families, found.alone, failures)
    fits = GroupedFits(groups, found.rows, options.threads)
    warn_of_failures(failures, count, "group", keys.describe)
    if (aliased := fits.aliased).any():
        where = f" in {aliased.any(axis=1).sum():,} of {count:,} groups (see .aliased)"
        warn_of_aliased(groups.schema(), np.flatnonzero(aliased.any(axis=0)).tolist(), where)
    return fits


def _add_family(
    found: _Found, call: Call, codes: Integers, options: Options, structure: Structure | None
) -> bool:
    """Solve groups that are alike in one batch. False if they must be fitted one at a time."""
    try:
        given = read_call(call, sparse=True, threads=options.threads)
        data, intercept = given.data, given.schema.intercept
        terms = terms_for_unit_weight(structure, data.x, intercept)
    except ValueError:
        return False
    if isinstance(data.x, SparseTable):
        return False
    assert given.source is not None
    places, groups = as_labels(codes, "by")
    kept, count = take(places, given.source.rows), len(groups)
    weights = None if data.weights is None else Table(data.weights, "weights")
    problems = Problems(data.x, Table(data.y, "y"), weights, kept, terms)
    outputs = solve_batch(problems, count, replace(options, intercept=intercept))
    sizes = np.bincount(kept, minlength=count)
    found.families.append(Family(given.schema, groups, sizes, np.bincount(places) - sizes, outputs))
    found.rows.append(FamilyRows(given, places, kept, structure, options.threads))
    found.failures += [Failure(int(groups[at]), reason) for at, reason in outputs.failures]
    found.done += count
    return True


def _add_alone(
    found: _Found, group: int, call: Call, fit_alone: Callable[[Call], QuantileFit]
) -> None:
    try:
        with silenced(CollinearityWarning):
            found.alone.append(Alone(group, _with_enough_rows(fit_alone(call))))
    except (ValueError, _core.SolverError) as error:
        found.failures.append(Failure(group, str(error)))
    found.done += 1


def _with_enough_rows(fit: QuantileFit) -> QuantileFit:
    """Apply the rule of a batch, by which a fit that must be perfect has failed."""
    if fit.aliased.any() and fit.rows < len(fit.names) - np.count_nonzero(fit.l1):
        raise ValueError(f"too few rows: {fit.rows} row(s) for {len(fit.names)} coefficients")
    return fit
