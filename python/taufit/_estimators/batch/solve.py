"""The core's fits of a batch, and the warnings about them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.options import Options
from taufit._base.records import require_shape
from taufit._base.types import Floats, Integers, Labels, Mask
from taufit._base.warnings import FailedFitWarning, warn
from taufit._estimators.linear.terms import Terms
from taufit._input.data import Table, bad_value

# A warning gives the reasons of at most this many failures; `status` has them all.
_LISTED_FAILURES = 3


class Problems(NamedTuple):
    """Each column of ``y``, or each group of the rows of its one column."""

    x: Table
    y: Table
    # One column, or one for each of y.
    weights: Table | None
    # Codes from 0, each in use.
    groups: Integers | None
    terms: Terms | None = None
    drop_missing: bool = False


class Failure(NamedTuple):
    """A problem that could not be fitted."""

    position: int
    reason: str


class Outputs(NamedTuple):
    """The results of m problems at k levels, with p coefficients."""

    # Of the shapes (m, k, p), (m, k), (m, k) and (m, p).
    coef: Floats
    loss: Floats
    unique: Mask
    aliased: Mask
    # The rows of positive weight in each problem; None in a batch that 0.1.0 saved.
    observations: Integers | None
    failures: list[Failure]

    def require_shapes(self, m: int, k: int, p: int) -> None:
        """Raise unless the arrays that were read have these sizes."""
        shapes: dict[str, tuple[int, ...]] = {"coef": (m, k, p), "aliased": (m, p)}
        shapes |= {"loss": (m, k), "unique": (m, k)}
        if self.observations is not None:
            shapes["observations"] = (m,)
        for name, shape in shapes.items():
            require_shape(getattr(self, name), shape, name)
        if not all(0 <= failure.position < m for failure in self.failures):
            raise ValueError("failures must hold the positions of problems")


def solve_batch(problems: Problems, count: int, options: Options) -> Outputs:
    """Fit the ``count`` problems. Only bad input that they all share is raised."""
    k, p = len(options.levels), options.intercept + problems.x.columns
    out = Outputs(
        coef=allocate((count, k, p), "the coefficients"),
        loss=allocate((count, k), "the losses"),
        unique=np.empty((count, k), np.bool_),
        aliased=np.empty((count, p), np.bool_),
        observations=np.zeros(count, np.int64),
        failures=[],
    )
    try:
        errors = _core.fit_many(problems, options, out)
    except _core.BadValue as error:
        raise _explain(error, problems.x) from None
    out.failures.extend(Failure(at, str(_explain(error, problems.x))) for at, error in errors)
    return out


def _explain(error: Exception, x: Table) -> Exception:
    if not isinstance(error, _core.BadValue):
        return error
    argument, row, _, value = error.args
    return x.explain(error) if argument == "X" else bad_value(argument, f"row {row}", value)


def statuses(failures: list[Failure], count: int) -> Labels:
    """Return "ok" for each problem, or the reason why it failed."""
    status = np.full(count, "ok", dtype=object)
    for failure in failures:
        status[failure.position] = failure.reason
    return status


def warn_of_failures(
    failures: list[Failure], count: int, unit: str, label: Callable[[int], object]
) -> None:
    """Warn once of the problems that failed, if any did. ``label`` names one by its position."""
    if not failures:
        return
    listed = [f"{unit} {label(at)}: {reason}" for at, reason in failures[:_LISTED_FAILURES]]
    if len(failures) > len(listed):
        listed.append(f"and {len(failures) - len(listed):,} more")
    warn(
        FailedFitWarning(
            f"{len(failures):,} of {count:,} {unit}s could not be fitted, and have NaN "
            f"coefficients (see .status): {'; '.join(listed)}"
        )
    )
