"""Joining the tasks that make one partition with the task that reads it.

Dask fuses only chains, and X and y are usually two cuts of one block. As separate tasks they cost
the scheduler more than the read costs a worker.
"""

from typing import Any

from dask.core import reverse_dict
from dask.optimization import cull
from dask.task_spec import Alias, Task

# A partition that takes more tasks than this is worth spreading over the workers.
_MOST_TASKS = 8


def fused(graph: dict[Any, Any], keys: list[Any]) -> dict[Any, Any]:
    """Return the graph of ``keys``, each joined with the tasks that nothing else needs."""
    graph, needs = cull(graph, keys)
    users = reverse_dict(needs)
    for key in keys:
        group, waiting = {key}, list(needs[key])
        while waiting and len(group) < _MOST_TASKS:
            node = graph[other := waiting.pop(0)]
            is_task = isinstance(node, Task | Alias) and node.key == other
            # A shuffle's barrier, for one, must reach the scheduler as it is.
            is_task = is_task and not node.block_fusion
            if is_task and other not in group and users[other] <= group:
                group.add(other)
                waiting.extend(needs[other])
        graph[key] = Task.fuse(*map(graph.pop, group))
    return graph
