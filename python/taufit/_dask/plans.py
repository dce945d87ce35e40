"""Dask data frames as fixed plans, whose rows stay paired and come in one order on every run.

A frame is an expression that Dask rewrites before each computation. The result depends on which
columns are asked for, so X and y of one frame can get different partitions, or each its own sort.
Here the arguments of a call are rewritten once, together, and only then are partitions counted.
"""

from collections import Counter
from typing import Any

import dask
import dask.dataframe as dd
from dask.dataframe.dask_expr._concat import Concat
from dask.dataframe.dask_expr._expr import Blockwise, are_co_aligned
from dask.dataframe.dask_expr.io import IO

# Dask's other shuffles deliver rows as they arrive, which differs from run to run.
_ORDERLY, _DISORDERLY = "tasks", ("disk", "p2p")


def planned(frames: dict[str, Any], *, keep_divisions: bool = False) -> dict[str, Any]:
    """Return frames with the same rows, which Dask will not rewrite in `tasks_of`.

    They read only the columns that they need, unless that would part their rows or, with
    ``keep_divisions``, move the ends of their partitions.
    """
    with dask.config.set({"dataframe.shuffle.method": _ORDERLY}):
        written = _with_orderly_shuffles(_together(frames).expr)
        plan = written.simplify()
        if _moves(plan) - _moves(written) or (
            keep_divisions and _divisions(plan) != _divisions(written)
        ):
            plan = written
        return {
            name: type(frame)(own.lower_completely())
            for (name, frame), own in zip(frames.items(), plan.dependencies(), strict=True)
        }


def tasks_of(frames: dict[str, Any]) -> Any:
    """Return the tasks of planned frames that are cut alike; each gives the pieces by name."""
    return _together(frames).expr.fuse()


def alone(frame: Any) -> Any:
    """Return a planned frame that reads no other argument's columns, if it keeps its partitions."""
    if _moves(frame.expr):
        return frame
    return planned({"rows": frame}, keep_divisions=True)["rows"]


def stays_paired(result: Any, *frames: Any) -> bool:
    """Say whether Dask's own optimiser keeps the rows of the frames paired in ``result``."""
    if not are_co_aligned(*(frame.expr for frame in frames)):
        return False
    if _moves(result.expr.simplify()) - _moves(result.expr):
        return False
    written, plan = result.expr.lower_completely(), result.expr.optimize(fuse=False)
    return not _moves(plan) - _moves(written) and len(set(_divisions(plan))) == 1


def _together(frames: dict[str, Any]) -> Any:
    """Return one collection, so that Dask reads each file once for all the frames."""
    first, *others = frames.values()
    names = list(frames)
    return first.map_partitions(
        # This travels as code, so that a worker needs no taufit before it checks the version.
        lambda *pieces: dict(zip(names, pieces, strict=True)),
        *others,
        meta=dd.utils.make_meta(first),
        enforce_metadata=False,
        transform_divisions=False,
    )


def _divisions(together: Any) -> list[tuple[Any, ...]]:
    return [tuple(own.divisions) for own in together.dependencies()]


def _moves(expression: Any) -> Counter[type]:
    """Count the steps that move rows between partitions. Two copies of one may not agree."""
    return Counter(
        type(step)
        for step in expression.walk()
        if not isinstance(step, Blockwise | IO | Concat) and step.ndim
    )


def _with_orderly_shuffles(expression: Any) -> Any:
    """Replace the shuffles that were asked for by name, which the configuration does not reach."""
    for step in expression.walk():
        for option in ("shuffle_method", "method"):
            if option in type(step)._parameters and step.operand(option) in _DISORDERLY:
                orderly = step.substitute_parameters({option: _ORDERLY})
                return _with_orderly_shuffles(expression.substitute(step, orderly))
    return expression
