"""Growing trees with scikit-learn, and keeping them as the arrays that the core reads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor

from taufit import _core
from taufit._forest.coding import ranked, standardised
from taufit._memory import allocate

# On fewer numbers of X than this, a tree's time is mostly Python's, which threads cannot share.
_THREADS_FROM = 5000


@dataclass(frozen=True, eq=False)
class Trees:
    """A grown forest. ``src/quantile/forest/mod.rs`` describes the arrays that the core reads."""

    roots: NDArray[np.uintp]
    thresholds: NDArray[np.float64]
    links: NDArray[np.uint32]
    spans: NDArray[np.uint32]
    members: NDArray[np.uint32]
    responses: NDArray[np.float64]
    weights: NDArray[np.float64]
    cumulative: NDArray[np.float64]
    in_bag: NDArray[np.uint8]
    # The training row of each rank.
    order: NDArray[np.intp]
    importances: NDArray[np.float64]


def grow(
    limits: dict[str, Any],
    seeds: list[int],
    draws: int | None,
    columns: list[NDArray[Any]],
    y: NDArray[np.float64],
    weights: NDArray[np.float64],
    jobs: int,
) -> Trees:
    """Grow a tree with these ``limits`` for each seed, on ``draws`` drawn rows or on all."""
    shape = (len(seeds), len(y))
    members = allocate(shape, "the rows in the forest's leaves", np.uint32)
    # Equal weights are not kept.
    kept = 0 if weights.min() == 1.0 else len(y)
    cumulative = allocate((len(seeds), kept), "the weights in the forest's leaves")
    ranks, cuts = ranked(columns, weights > 0)
    # Ties in y are broken by the data, so that the order of the rows changes nothing.
    order = np.lexsort((weights, *ranks, y))
    x, y, weights = ranks.take(order, axis=1).T, y[order], weights[order]
    del ranks
    target, counted = standardised(y, weights > 0), np.flatnonzero(weights)
    all_cuts, first_cuts = np.concatenate(cuts), np.cumsum([0, *map(len, cuts)])
    del cuts

    def one(index: int, seed: int) -> tuple[NDArray[Any], ...]:
        bag = weights
        if draws is not None:
            drawn = np.random.default_rng(seed).choice(counted, draws)
            bag = weights * np.bincount(drawn, minlength=len(y))
        model = DecisionTreeRegressor(random_state=seed, **limits)
        tree = model.fit(x, target, sample_weight=bag / bag.max(), check_input=False).tree_
        spans = np.empty((tree.node_count, 2), np.uint32)
        _core.forest_leaves(tree.apply(x), weights[:kept], spans, members[index], cumulative[index])
        in_bag = np.packbits(bag > 0, bitorder="little")
        return (
            *_nodes(tree, all_cuts, first_cuts),
            spans,
            in_bag,
            tree.compute_feature_importances(),
        )

    with ThreadPoolExecutor(jobs) as pool:
        each = pool.map if jobs > 1 and x.size >= _THREADS_FROM else map
        grown = list(each(one, range(len(seeds)), seeds))
    thresholds, links, spans, in_bag, shares = zip(*grown, strict=True)
    importances = np.sum(shares, axis=0)
    return Trees(
        roots=np.cumsum([0, *map(len, links)]).astype(np.uintp),
        thresholds=np.concatenate(thresholds),
        links=np.concatenate(links),
        spans=np.concatenate(spans),
        members=members,
        responses=y,
        weights=weights[:kept].copy(),
        cumulative=cumulative,
        in_bag=np.stack(in_bag),
        order=order,
        importances=importances / (importances.sum() or 1.0),
    )


def _nodes(
    tree: Any, cuts: NDArray[np.float64], first_cuts: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
    """Return a tree's thresholds in the units of X, and its links."""
    splits = tree.children_left >= 0
    thresholds = np.zeros(tree.node_count)
    places = first_cuts[tree.feature[splits]] + tree.threshold[splits].astype(np.intp)
    thresholds[splits] = cuts[places]
    nodes = np.arange(tree.node_count)
    children = [np.where(splits, side, nodes) for side in (tree.children_left, tree.children_right)]
    return thresholds, np.column_stack([tree.feature * splits, *children]).astype(np.uint32)
