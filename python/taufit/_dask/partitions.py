"""Arguments that are cut into the same runs of rows, and the graphs that map and reduce them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.base import flatten
from dask.delayed import Delayed
from dask.task_spec import DataNode, List, Task, TaskRef

from taufit._dask.fusion import fused
from taufit._extras import import_extra
from taufit._input.arrays import is_dask

Graph = dict[Any, Any]
# One partition: each argument's rows in memory, by the argument's name.
Pieces = dict[str, Any]

# Results that one task merges. The tree is fixed, so a sum has the same bits on any cluster.
_FAN_IN = 16


class Partitions:
    """Dask collections, and perhaps arrays in memory, with corresponding rows.

    All are cut as the first collection is.

    Attributes
    ----------
    count : int
        The number of partitions.
    reads : int
        The times that all of them have been computed, for any of their columns.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        given = {
            name: _whole_rows(data, name) for name, data in arguments.items() if data is not None
        }
        self._lead = next(name for name, data in given.items() if is_dask(data))
        lead = given[self._lead]
        self.count, self.reads = lead.npartitions, 0
        self._lengths = _known_lengths(lead)
        alike = {name: data for name, data in given.items() if self._is_cut_alike(data)}
        # Dask reads only the columns that are asked for, and y is the narrowest.
        self._narrowest = alike.get("y", lead)
        self._graph: Graph = {}
        self._keys = {name: self._add(data) for name, data in alike.items() if _is_array(data)}
        frames = {name: data for name, data in alike.items() if not _is_array(data)}
        self._frames = self._add(_together(frames)) if frames else None
        for name, data in given.items():
            if name not in alike:
                self._keys[name] = self._recut(data, name)

    @property
    def lengths(self) -> list[int]:
        """The rows in each partition. If Dask does not know them, they cost one read."""
        if self._lengths is None:
            self._lengths = Partitions({"rows": self._narrowest})._count_rows()
            self.reads += 1
        return self._lengths

    def map(
        self, function: Callable[..., Any], places: Iterable[int] | None = None, *shared: Any
    ) -> tuple[Graph, list[Any]]:
        """Return a graph, and its keys for ``function(pieces, place, *shared)`` of each partition.

        An error in the data is raised with the partition's number.
        """
        return self._map(partial(_naming_partition, function), places, shared)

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
        graph, keys = self._map(partial(_caught, function), places, shared)
        common = graph[keys[0]].args[-1]
        graph = fused(graph, keys)
        while len(keys) > 1:
            name = new_name("merge")
            runs = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(name, place) for place in range(len(runs))]
            for key, run in zip(keys, runs, strict=True):
                graph[key] = Task(key, partial(_merged, merge), List(*map(TaskRef, run)), common)
        self.reads += places is None
        result = Delayed(keys[0], graph).compute()
        if isinstance(result, Exception):
            raise result
        return result

    def regrouped(
        self, function: Callable[..., Any], like: Any, count: int, *shared: Any
    ) -> "Partitions":
        """Return the pandas frames of `map`, which are ``like`` this one, as the argument "rows".

        Its ``count`` partitions each have all the rows of some values of the column "key".
        """
        frames = import_extra("dask.dataframe", "dask", "Regrouping a Dask collection")
        graph, keys = self.map(function, None, *shared)
        mapped = frames.from_graph(graph, like, (None,) * (len(keys) + 1), keys, "taufit")
        self.reads += 1
        return Partitions({"rows": mapped.shuffle("key", ignore_index=True, npartitions=count)})

    def _map(
        self, function: Callable[..., Any], places: Iterable[int] | None, shared: tuple[Any, ...]
    ) -> tuple[Graph, list[Any]]:
        name, common = new_name("read"), new_name("arguments")
        graph, keys = {**self._graph, common: DataNode(common, shared)}, []
        for place in range(self.count) if places is None else places:
            keys.append((name, place))
            frames = TaskRef(self._frames[place]) if self._frames else None
            others = List(*(TaskRef(own[place]) for own in self._keys.values()))
            call = partial(_call, function, list(self._keys), place)
            graph[name, place] = Task((name, place), call, frames, others, TaskRef(common))
        return graph, keys

    def _count_rows(self) -> list[int]:
        lengths: list[int] = self.reduce(_length, joined)
        return lengths

    def _is_cut_alike(self, data: Any) -> bool:
        """Say so if it is known, or if neither's lengths are; then each read checks it."""
        return (
            is_dask(data)
            and data.npartitions == self.count
            and _known_lengths(data) == self._lengths
        )

    def _add(self, data: Any) -> list[Any]:
        """Take in a collection's graph, and return the key of each partition."""
        if not _is_array(data):
            # Dask would join small files by how many columns are read, and so renumber them.
            with dask.config.set({"optimization.tune.active": False}):
                data = data.optimize()
        # Arrays are left unfused, so that X and y share the tasks that they both come from.
        self._graph.update(data.__dask_graph__())
        return list(flatten(data.__dask_keys__()))

    def _recut(self, data: Any, name: str) -> list[Any]:
        """Add the tasks that cut an argument as the first is cut, and return their keys."""
        own = Partitions({"rows": data}).lengths if is_dask(data) else [len(data)]
        if sum(own) != sum(self.lengths):
            raise ValueError(
                f"{self._lead} has {sum(self.lengths)} rows, but {name} has {sum(own)}"
            )
        sources, starts = self._add(data) if is_dask(data) else [], np.cumsum([0, *own])
        label = new_name("cut")
        keys = [(label, place) for place in range(self.count)]
        for key, (start, end) in zip(
            keys, pairwise(accumulate(self.lengths, initial=0)), strict=True
        ):
            if not sources:
                self._graph[key] = DataNode(key, _rows_of(data, start, end))
                continue
            first = min(int(np.searchsorted(starts, start, "right")) - 1, len(own) - 1)
            last = max(int(np.searchsorted(starts, end)), first + 1)
            cut = partial(_cut, start - int(starts[first]), end - int(starts[first]))
            self._graph[key] = Task(key, cut, List(*map(TaskRef, sources[first:last])))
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
    return data._meta_nonempty


def _is_array(data: Any) -> bool:
    return type(data).__module__.startswith("dask.array")


def _whole_rows(data: Any, name: str) -> Any:
    """Return an argument whose partitions are runs of whole rows."""
    if not is_dask(data):
        if not hasattr(data, "__len__"):
            raise TypeError(f"{name} must be an array, a list or a data frame")
        return data
    if not _is_array(data):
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


def _together(frames: dict[str, Any]) -> Any:
    """Return one collection, so that Dask reads each file once for all the frames."""
    first, *others = frames.values()
    options = {"enforce_metadata": False, "transform_divisions": False, "align_dataframes": False}
    return first.map_partitions(partial(_named, list(frames)), *others, meta=first._meta, **options)


def _named(names: list[str], *pieces: Any) -> Pieces:
    return dict(zip(names, pieces, strict=True))


def _call(
    function: Callable[..., Any],
    names: list[str],
    place: int,
    frames: Pieces | None,
    others: list[Any],
    shared: tuple[Any, ...],
) -> Any:
    return function({**(frames or {}), **_named(names, *others)}, place, *shared)


def _naming_partition(
    function: Callable[..., Any], pieces: Pieces, place: int, *shared: Any
) -> Any:
    try:
        (first, rows), *others = ((name, len(piece)) for name, piece in pieces.items())
        for name, own in others:
            if own != rows:
                raise ValueError(f"{first} has {rows} rows, but {name} has {own}")
        return function(pieces, place, *shared)
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"in partition {place}, {error}") from None


def _caught(*arguments: Any) -> Any:
    try:
        return _naming_partition(*arguments)
    except (ValueError, TypeError) as error:
        return error


def _merged(merge: Callable[..., Any], results: list[Any], shared: tuple[Any, ...]) -> Any:
    errors = [result for result in results if isinstance(result, Exception)]
    return errors[0] if errors else merge(results, *shared)


def _length(pieces: Pieces, _: int) -> list[int]:
    return [len(pieces["rows"])]


def _rows_of(data: Any, start: int, end: int) -> Any:
    return getattr(data, "iloc", data)[start:end]


def _cut(start: int, end: int, pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return _rows_of(pieces[0], start, end)
    if hasattr(pieces[0], "iloc"):
        return _rows_of(import_extra("pandas", "dask", "A data frame").concat(pieces), start, end)
    masked = any(map(np.ma.isMaskedArray, pieces))
    library: Any = np.ma if masked else np
    return library.concatenate(pieces)[start:end]
