"""From least-squares coefficients to a `Model`, with the effects that go with them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.moments.design import Design
from taufit._fit.given import warn_of_aliased
from taufit._input.finite import columns_of
from taufit._model.effects import EffectSet, null_keys
from taufit._model.model import Model

# Several sets of effects are solved for to this relative accuracy.
_ACCURACY = 1e-13


def fitted_model(
    design: Design, tau: float | list[float], coef: Floats, title: str, responses: Iterable[Floats]
) -> Model:
    """Return the model. Its effects are the least squares of each level's response less X b."""
    rows, aliased = design.rows, np.flatnonzero(~design.free).tolist()
    warn_of_aliased(rows.schema, aliased, absorbing=bool(rows.absorbed))
    model = Model(rows.schema, tau, coef, aliased, title)
    if not rows.absorbed:
        return model

    def remainders() -> Iterator[Floats]:
        for slopes, response in zip(coef, responses, strict=True):
            terms = zip(slopes, columns_of(rows.data.x), strict=True)
            yield response - sum(slope * column.astype(np.float64) for slope, column in terms)

    counts = [len(one.labels) for one in rows.absorbed]
    keys = null_keys([codes[design.used] for codes in rows.sets], counts)
    effects = zip(rows.absorbed, _effects(design, remainders(), counts), keys, strict=True)
    return model._replace(
        effects=tuple(EffectSet(one.name, one.labels, values, own) for one, values, own in effects),
        absorbed_rank=_rank(design, counts),
    )


def _dummies(design: Design, counts: list[int]) -> Any:
    """Return the sparse matrix of the effects, times the root of the weights."""
    from scipy.sparse import csr_array  # type: ignore[import-untyped]

    labels = np.column_stack(design.rows.sets) + np.cumsum([0, *counts[:-1]])
    values = np.repeat(np.sqrt(design.shares), len(counts))
    starts = np.arange(0, labels.size + 1, len(counts))
    return csr_array((values, labels.ravel(), starts), shape=(len(labels), sum(counts)))


def _effects(design: Design, remainders: Iterator[Floats], counts: list[int]) -> list[Floats]:
    """Return levels x labels for each set. Those after the first have a weighted mean of 0."""
    from scipy.sparse.linalg import lsqr  # type: ignore[import-untyped]

    dummies = _dummies(design, counts)
    masses = [np.bincount(codes, design.shares) for codes in design.rows.sets]
    sizes = np.sqrt(np.concatenate(masses))
    sizes[sizes == 0] = 1.0
    dummies.data /= sizes[dummies.indices]
    found, means = [], []
    for values in remainders:
        means.append(design.shares @ values)
        target = (values - means[-1]) * np.sqrt(design.shares)
        unit = np.abs(target).max() or 1.0
        solved = lsqr(dummies, target / unit, atol=_ACCURACY, btol=_ACCURACY, conlim=0)[0]
        found.append(solved * unit / sizes)
    first, *later = np.split(np.array(found), np.cumsum(counts[:-1]), axis=1)
    first += np.array(means)[:, None]
    for values, mass in zip(later, masses[1:], strict=True):
        mean = (values @ mass)[:, None]
        values -= mean
        first += mean
    return [np.ascontiguousarray(values) for values in (first, *later)]


def _rank(design: Design, counts: list[int]) -> int:
    """Return the number of free effects. With more than two sets this is an upper bound."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components  # type: ignore[import-untyped]

    sets = [codes[design.used] for codes in design.rows.sets]
    rank = int(np.count_nonzero(np.bincount(sets[0])))
    for position, later in enumerate(sets[1:], 1):
        added = []
        for earlier, count in zip(sets[:position], counts, strict=False):
            size = count + counts[position]
            links = coo_array((np.ones(len(later)), (earlier, later + count)), (size, size))
            together = size - connected_components(links, directed=False)[0]
            added.append(together - np.count_nonzero(np.bincount(earlier)))
        rank += int(min(added))
    return rank
