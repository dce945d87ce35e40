"""Folds in which each row is held out at most once, as cross-fitting needs."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from taufit._base.arguments import as_count
from taufit._base.types import Integers, Mask


class Fold(NamedTuple):
    """The positions of the rows to fit, and of those that are held out."""

    train: Integers
    test: Integers


def cross_folds(
    cv: Any, X: Any, y: Any, counted: Mask, splitter: Callable[[int], Any]
) -> list[Fold]:
    """Return the folds among the ``counted`` rows. ``splitter`` makes a given number of them."""
    rows = np.flatnonzero(counted)
    if isinstance(cv, Integral):
        count = as_count(cv, "cv", 2)
        if count > len(rows):
            raise ValueError(f"cv={count} needs {count} rows, but n_samples={len(rows)}")
        splits = splitter(count).split(rows, y[rows])
        return [Fold(rows[train], rows[test]) for train, test in splits]
    every, folds = np.arange(len(y)), []
    for parts in check_cv(cv).split(X, y):
        fold = Fold(*(own[counted[own]] for own in (every[part] for part in parts)))
        if np.isin(fold.test, fold.train).any():
            raise ValueError("cv holds out rows that it also fits")
        folds += [fold] if len(fold.test) and len(fold.train) else []
    if not folds:
        raise ValueError("cv gives no fold with rows to fit and rows to hold out")
    if np.bincount(np.concatenate([fold.test for fold in folds])).max() > 1:
        raise ValueError("cv must hold each row out at most once, as KFold does")
    return folds
