"""Linear predictions at one or more levels."""

from collections.abc import Sequence

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.types import Floats, Integers
from taufit._input.data import Table
from taufit._input.sparse import SparseTable
from taufit._model.schema import NewRows
from taufit._sample.rearrange import rising


def predict(
    x: Table,
    coef: Floats,
    intercept: bool,
    levels: list[float],
    rearrange: bool,
    threads: int | None,
    groups: Integers | None = None,
    effects: Sequence[tuple[Floats, Integers]] = (),
) -> Floats:
    """Return rows x fits predictions from ``coef`` (fits x coefficients).

    The fits are the levels, for one response after another. With ``groups``, a code for each row,
    ``coef`` has a leading axis that the codes index. Each set of ``effects`` is its levels x labels
    values, and each row's label.
    """
    order = rising(levels) if rearrange and len(levels) > 1 else None
    out = allocate((x.rows, coef.shape[-2]), "the predictions")
    if isinstance(x, SparseTable) or not coef.size:
        out[:] = coef[:, 0] if intercept else 0.0
        if isinstance(x, SparseTable):
            x.require_finite()
            out += x.values @ coef[:, intercept:].T
    else:
        try:
            if groups is not None:
                _core.predict_groups(x.values, coef, groups, intercept, order, out, threads)
            else:
                _core.predict(x.values, coef, intercept, None if effects else order, out, threads)
        except _core.BadValue as error:
            raise x.explain(error) from None
        if not effects:
            return out
    for values, codes in effects:
        out += values.T[codes]
    if order is not None:
        out[:, order] = np.sort(out, axis=1)
    return out


def predict_by_group(
    new: NewRows,
    groups: Integers,
    coef: Floats,
    intercept: bool,
    levels: list[float],
    rearrange: bool,
    threads: int | None,
) -> Floats:
    """Return rows x levels predictions, each from its group's ``coef``; NaN for the group -1."""
    own = groups if new.missing is None else groups[~new.missing]

    def compute(x: Table) -> Floats:
        out = predict(x.dense(), coef, intercept, levels, rearrange, threads, np.maximum(own, 0))
        if own.min() < 0:
            out[own < 0] = np.nan
        return out

    return new.filled(compute, len(levels))
