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
from dask.dataframe.dask_expr._repartition import Repartition
from dask.dataframe.dask_expr.io import IO

# Dask's other shuffles deliver rows as they arrive, which differs from run to run.
_ORDERLY, _DISORDERLY = "tasks", ("disk", "p2p")
# Tuning joins small files, so what Dask measures of them would not describe the plan's partitions.
_SETTINGS = {"dataframe.shuffle.method": _ORDERLY, "optimization.tune.active": False}


def planned(frames: dict[str, Any], *, keep_divisions: bool = False) -> dict[str, Any]:
    """Return frames with the same rows, which Dask will not rewrite in `tasks_of`.

    They read only the columns that they need, unless that would part their rows or, with
    ``keep_divisions``, move the ends of their partitions.
    """
    written = _settled(_together(frames).expr)
    with dask.config.set(_SETTINGS):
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
    plan = result.expr.optimize(fuse=False)
    return len({(_last_moves(own), own.npartitions) for own in plan.dependencies()}) == 1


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


def _is_move(step: Any) -> bool:
    """Say whether a step moves rows between partitions. Two copies of one may not agree."""
    return not isinstance(step, Blockwise | IO | Concat) and step.ndim > 0


def _moves(expression: Any) -> Counter[type]:
    return Counter(map(type, filter(_is_move, expression.walk())))


def _last_moves(expression: Any) -> frozenset[str]:
    """Return the names of the moves after which an expression's rows stay in their partitions."""
    found, steps = set(), [expression]
    while steps:
        found |= {step._name for step in steps if _is_move(step)}  # noqa: SLF001
        staying = [step for step in steps if step.ndim and not _is_move(step)]
        steps = list({own._name: own for step in staying for own in step.dependencies()}.values())  # noqa: SLF001
    return frozenset(found)


def _settled(expression: Any) -> Any:
    """Return the expression with `_fixed_options` in every step."""
    for step in reversed(list(expression.walk())):
        if options := _fixed_options(step):
            return _settled(expression.substitute(step, step.substitute_parameters(options)))
    return expression


def _fixed_options(step: Any) -> dict[str, Any]:
    """Return options to replace those of a step whose result depends on the run or the columns."""
    if type(step) is Repartition and step.partition_size is not None:
        # Unoptimised, the count is computed under a lock for which a local cluster can wait.
        return {"partition_size": None, "new_partitions": step.optimize(fuse=False).npartitions}
    # The configuration does not reach a shuffle that was asked for by name.
    return {
        name: _ORDERLY
        for name, value in zip(step._parameters, step.operands, strict=False)  # noqa: SLF001
        if name in ("shuffle_method", "method") and value in _DISORDERLY
    }
