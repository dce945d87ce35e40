"""Arguments that are cut into the same runs of rows, and the graphs that map and reduce them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import call
from typing import Any
from uuid import uuid4

import numpy as np
from dask.base import flatten
from dask.delayed import Delayed
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from taufit._base.extras import import_extra
from taufit._dask.fusion import fused
from taufit._dask.pieces import Pieces, Reader, cut, rows_of
from taufit._dask.sealed import sealed
from taufit._input.arrays import is_dask

Graph = dict[Any, Any]

# Results that one task merges. The tree is fixed, so a sum has the same bits on any cluster.
_FAN_IN = 16


class Partitions:
    """Dask collections, and perhaps arrays in memory, with corresponding rows.

    All are cut as the first collection is. With ``keep_divisions`` those are the partitions that
    it declares; without, Dask may choose others that are cheaper to read. ``prepare`` turns the
    pieces of each partition into those that a function is given.

    Attributes
    ----------
    count : int
        The number of partitions.
    lead : Dask collection
        The first one, with these partitions.
    reads : int
        The times that all of them have been computed, for any of their columns.
    """

    def __init__(
        self,
        arguments: dict[str, Any],
        *,
        keep_divisions: bool = False,
        prepare: Callable[[Pieces], Pieces] | None = None,
    ) -> None:
        self._prepare = prepare
        given = {
            name: _whole_rows(data, name) for name, data in arguments.items() if data is not None
        }
        self._columns = {name: declared_columns(data) for name, data in given.items()}
        if frames := {name: data for name, data in given.items() if is_frame(data)}:
            given |= _plans().planned(frames, keep_divisions=keep_divisions)
        self._lead_name = next(name for name, data in given.items() if is_dask(data))
        self.lead = given[self._lead_name]
        self.count, self.reads = self.lead.npartitions, 0
        self._lengths = _known_lengths(self.lead)
        alike = {name: data for name, data in given.items() if self._is_cut_alike(data)}
        # Dask reads only the columns that are asked for, and y is the narrowest.
        self._narrowest = alike.get("y", self.lead)
        self._graph: Graph = {}
        self._keys = {name: self._add(data) for name, data in alike.items() if _is_array(data)}
        frames = {name: data for name, data in alike.items() if is_frame(data)}
        self._frames = self._add(_plans().tasks_of(frames)) if frames else None
        for name, data in given.items():
            if name not in alike:
                self._keys[name] = self._recut(data, name)

    @property
    def lengths(self) -> list[int]:
        """The rows in each partition. If Dask does not know them, they cost one read."""
        if self._lengths is None:
            self._lengths = _lengths(self._narrowest)
            self.reads += 1
        return self._lengths

    def map(self, function: Callable[..., Any], *shared: Any) -> tuple[Graph, list[Any]]:
        """Return a graph, and its keys for ``function(pieces, place, *shared)`` of each partition.

        An error in the data is raised with the partition's number.
        """
        return self._map(sealed(Reader(function, self._columns, self._prepare), *shared), None)

    def reduce(
        self,
        function: Callable[..., Any],
        merge: Callable[..., Any],
        *shared: Any,
        places: Sequence[int] | None = None,
    ) -> Any:
        """Compute the results of `map`, and ``merge(results, *shared)`` of runs of them, in order.

        Of several errors in the data, that of the first partition is raised.
        """
        reader = partial(_caught, Reader(function, self._columns, self._prepare))
        graph, keys = self._map(sealed(reader, *shared), places)
        self.reads += places is None
        return _reduced(graph, keys, sealed(partial(_merged, merge), *shared))

    def as_array(self, function: Callable[..., Any], shape: tuple[int, ...], *shared: Any) -> Any:
        """Return the results of `map`, which have this ``shape`` a row, as a Dask array."""
        arrays = import_extra("dask.array", "dask", "A lazy result")
        (graph, keys), name = self.map(function, *shared), new_name("array")
        for place, key in enumerate(keys):
            block = (name, place, *(0 for _ in shape))
            graph[block] = Alias(block, key)
        rows = tuple(self._lengths or [math.nan] * self.count)
        chunks = (rows, *((size,) for size in shape))
        return arrays.Array(graph, name, chunks, meta=np.empty((0, *shape)))

    def regrouped(
        self, function: Callable[..., Any], like: Any, count: int, *shared: Any
    ) -> "Partitions":
        """Return the pandas frames of `map`, which are ``like`` this one, as the argument "rows".

        Its ``count`` partitions each have all the rows of some values of the column "key".
        """
        mapped = as_frame(*self.map(function, *shared), like)
        self.reads += 1
        # The order of these rows does not matter, so Dask's usual shuffle is settled on here.
        shuffled = mapped.shuffle("key", ignore_index=True, npartitions=count).optimize()
        graph, keys = dict(shuffled.__dask_graph__()), shuffled.__dask_keys__()
        return Partitions({"rows": as_frame(graph, keys, like)})

    def _map(
        self, reader: Callable[..., Any], places: Iterable[int] | None
    ) -> tuple[Graph, list[Any]]:
        name, common = new_name("read"), new_name("reader")
        graph, keys = {**self._graph, common: DataNode(common, reader)}, []
        for place in range(self.count) if places is None else places:
            keys.append(key := (name, place))
            frames = TaskRef(self._frames[place]) if self._frames else {}
            others = Task(None, dict, **{n: TaskRef(own[place]) for n, own in self._keys.items()})
            graph[key] = Task(key, call, TaskRef(common), place, frames, others)
        return graph, keys

    def _is_cut_alike(self, data: Any) -> bool:
        """Say so if it is known, or if nothing tells them apart; then each read checks it."""
        if is_frame(data) and is_frame(self.lead):
            return tuple(data.divisions) == tuple(self.lead.divisions)
        return (
            _is_array(data)
            and _is_array(self.lead)
            and data.npartitions == self.count
            and _known_lengths(data) == self._lengths
        )

    def _add(self, data: Any) -> list[Any]:
        """Take in a collection's graph, and return the key of each partition."""
        # Arrays are left unfused, so that X and y share the tasks that they both come from.
        self._graph.update(data.__dask_graph__())
        return list(flatten(data.__dask_keys__()))

    def _recut(self, data: Any, name: str) -> list[Any]:
        """Add the tasks that cut an argument as the first is cut, and return their keys."""
        own = _lengths(data) if is_dask(data) else [len(data)]
        if sum(own) != sum(self.lengths):
            raise ValueError(
                f"{self._lead_name} has {sum(self.lengths)} rows, but {name} has {sum(own)}"
            )
        sources, starts = self._add(data) if is_dask(data) else [], np.cumsum([0, *own])
        label, cutter = new_name("cut"), new_name("cutter")
        self._graph[cutter] = DataNode(cutter, sealed(cut))
        keys = [(label, place) for place in range(self.count)]
        for key, (start, end) in zip(
            keys, pairwise(accumulate(self.lengths, initial=0)), strict=True
        ):
            if not sources:
                self._graph[key] = DataNode(key, rows_of(data, start, end))
                continue
            first = min(int(np.searchsorted(starts, start, "right")) - 1, len(own) - 1)
            last = max(int(np.searchsorted(starts, end)), first + 1)
            run = start - int(starts[first]), end - int(starts[first])
            pieces = List(*map(TaskRef, sources[first:last]))
            self._graph[key] = Task(key, call, TaskRef(cutter), *run, pieces)
        return keys


def new_name(what: str) -> str:
    """Return a name for tasks. It is never used twice, so every pass really reads the data."""
    return f"taufit-{what}-{uuid4().hex}"


def joined(lists: list[list[Any]], *_: Any) -> list[Any]:
    """Merge results that are lists."""
    return [item for items in lists for item in items]


def stand_in(data: Any, name: str) -> Any:
    """Return a few made-up rows with a collection's columns; anything else is returned as it is."""
    if not is_dask(data):
        return data
    if _is_array(data := _whole_rows(data, name)):
        return np.zeros((1, *data.shape[1:]), data.dtype)
    return data._meta_nonempty  # noqa: SLF001


def as_frame(graph: Graph, keys: list[Any], like: Any, divisions: Any = None) -> Any:
    """Return the Dask frame or series whose partitions are these keys."""
    frames = import_extra("dask.dataframe", "dask", "A Dask data frame")
    divisions = divisions or (None,) * (len(keys) + 1)
    return frames.from_graph(graph, like, divisions, keys, "taufit")


def is_frame(data: Any) -> bool:
    """Say whether an argument is a Dask data frame or series."""
    return is_dask(data) and not _is_array(data)


def declared_columns(data: Any) -> Any:
    """Return the columns of a Dask data frame, or None for anything else."""
    return data.columns if is_frame(data) and data.ndim == 2 else None


def column_labels(data: Any, name: str) -> dict[str, Any]:
    """Return the labels of a Dask data frame's columns, by the names that a formula calls them."""
    if (columns := declared_columns(data)) is None:
        raise TypeError(f"with a formula, {name} must be a data frame, not a {type(data).__name__}")
    return {str(label): label for label in columns}


def only_columns(data: Any, names: list[str], name: str) -> Any:
    """Return the columns that have these names. Without any, the first one counts the rows."""
    labels = column_labels(data, name)
    if absent := [one for one in names if one not in labels]:
        raise ValueError(f"{name} has no column {absent[0]!r}")
    return data[[labels[one] for one in dict.fromkeys(names or list(labels)[:1])]]


def _plans() -> Any:
    """Return the module for data frames. It needs pandas, which Dask's arrays do not."""
    from taufit._dask import plans

    return plans


def _is_array(data: Any) -> bool:
    return type(data).__module__.startswith("dask.array")


def _whole_rows(data: Any, name: str) -> Any:
    """Return an argument whose partitions are runs of whole rows."""
    if not is_dask(data):
        if not hasattr(data, "__len__"):
            raise TypeError(f"{name} must be an array, a list or a data frame")
        return data
    if not _is_array(data):
        if type(data).__name__ == "Index":
            return data.to_series()
        if not hasattr(data, "index") or not hasattr(data, "_meta_nonempty"):
            raise TypeError(
                f"{name} must be a Dask array or data frame, not a {type(data).__name__}"
            )
        return data
    if data.ndim not in (1, 2) or any(map(math.isnan, data.shape[1:])):
        raise ValueError(f"{name} must be rows of known columns, but its shape is {data.shape}")
    return data if data.npartitions == data.numblocks[0] else data.rechunk({1: -1})


def _known_lengths(data: Any) -> list[int] | None:
    known = _is_array(data) and not math.isnan(data.shape[0])
    return list(map(int, data.chunks[0])) if known else None


def _lengths(data: Any) -> list[int]:
    """Return the rows in each partition of an array or a planned frame."""
    if (known := _known_lengths(data)) is not None:
        return known
    source = _plans().alone(data).expr.fuse() if is_frame(data) else data
    graph, name = dict(source.__dask_graph__()), new_name("length")
    pieces = flatten(source.__dask_keys__())
    tasks = [Task((name, place), len, TaskRef(key)) for place, key in enumerate(pieces)]
    graph |= {task.key: task for task in tasks}
    keys = [task.key for task in tasks]
    graph = fused(graph, keys)
    graph[name] = Task(name, list, List(*map(TaskRef, keys)))
    lengths: list[int] = Delayed(name, graph).compute()
    return lengths


def _reduced(graph: Graph, keys: list[Any], merge: Callable[..., Any]) -> Any:
    """Compute the keys and merge them in a tree. Raise the result if it is an error."""
    graph, common = fused(graph, keys), new_name("merger")
    graph[common] = DataNode(common, merge)
    while len(keys) > 1:
        name = new_name("merge")
        runs = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
        keys = [(name, place) for place in range(len(runs))]
        for key, run in zip(keys, runs, strict=True):
            graph[key] = Task(key, call, TaskRef(common), List(*map(TaskRef, run)))
    result = Delayed(keys[0], graph).compute()
    if isinstance(result, Exception):
        raise result
    return result


def _caught(reader: Reader, *arguments: Any) -> Any:
    try:
        return reader(*arguments)
    except (ValueError, TypeError) as error:
        return error


def _merged(merge: Callable[..., Any], results: list[Any], *shared: Any) -> Any:
    errors = [result for result in results if isinstance(result, Exception)]
    return errors[0] if errors else merge(results, *shared)


def lazily(predict: Callable[[Any], Any], X: Any, shape: tuple[int, ...]) -> Any:
    """Return a Dask array of predictions, of this ``shape`` a row, cut as ``X`` is."""
    return Partitions({"X": X}, keep_divisions=True).as_array(_predict, shape, predict, shape)


def _predict(pieces: Any, _: int, predict: Callable[[Any], Any], shape: tuple[int, ...]) -> Any:
    return predict(pieces["X"]).reshape(-1, *shape) if len(pieces["X"]) else np.empty((0, *shape))
