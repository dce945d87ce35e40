"""A grown forest, as the arrays that the core reads."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._core import ForestSample
from taufit._sklearn.forest.settings import Settings


@dataclass(frozen=True, eq=False)
class Trees:
    """A grown forest. ``src/quantile/forest/mod.rs`` describes the arrays that the core reads."""

    roots: NDArray[np.uintp]
    thresholds: NDArray[np.float64]
    links: NDArray[np.uint32]
    spans: NDArray[np.uint32]
    missing_right: NDArray[np.bool_]
    members: NDArray[np.uint32]
    responses: NDArray[np.float64]
    weights: NDArray[np.float64]
    cumulative: NDArray[np.float64]
    in_bag: NDArray[np.uint8]
    # The training row of each rank.
    order: NDArray[np.uintp]
    importances: NDArray[np.float64]

    @classmethod
    def of_pickle(cls, arrays: Any) -> "Trees":
        """Return the forest from the dict of its arrays, or from the object that 0.1.0 pickled."""
        if isinstance(arrays, dict):
            return cls(**arrays)
        # 0.1.0 took no NaN. In a column that had none, a NaN goes the way of most rows.
        trees = cls(**{name: getattr(arrays, name, None) for name in cls.__annotations__})  # type: ignore[arg-type]
        return replace(trees, missing_right=trees.right_is_larger())

    def right_is_larger(self) -> NDArray[np.bool_]:
        """Say for each node whether more training rows went right than left."""
        roots = self.roots.astype(np.intp)
        left, right = self.links[:, 1:].T + np.repeat(roots[:-1], np.diff(roots))
        rows = self.spans[:, 1] - self.spans[:, 0]
        # No node is empty, so zero marks one whose children are still to be added up.
        while len(waiting := np.flatnonzero(rows == 0)):
            ready = waiting[(rows[left[waiting]] > 0) & (rows[right[waiting]] > 0)]
            rows[ready] = rows[left[ready]] + rows[right[ready]]
        larger: NDArray[np.bool_] = rows[right] > rows[left]
        return larger


def grow(sample: ForestSample, settings: Settings, seeds: list[int]) -> Trees:
    """Grow a tree for each seed."""
    arrays = sample.grow(settings, seeds)
    for name in ("members", "cumulative", "in_bag"):
        arrays[name] = arrays[name].reshape(len(seeds), -1)
    arrays["links"] = arrays["links"].reshape(-1, 3)
    arrays["spans"] = arrays["spans"].reshape(-1, 2)
    arrays["importances"] /= arrays["importances"].sum() or 1.0
    return Trees(**arrays)
