"""From a classifier's scores to probabilities: one map for each class, joined over the folds."""

from typing import Any

import numpy as np

from taufit._base.types import Floats, Integers
from taufit._input.data import Table
from taufit._input.finite import finite_columns
from taufit._isotonic.curve_fit import isotonic_curve
from taufit._isotonic.venn_abers import MARGIN, VennAbers, venn_abers

# The binary digits of a score that count.
_BITS = 30


def scores_of(model: Any, X: Any, classes: Any) -> Floats:
    """Return maps x rows scores: one for each class, or for the second of two.

    A class that the model has not seen has the same score in every row.
    """
    # A class's margin says little about its chance beside two or more others. With one other it
    # has the order of the probability, which it does not round to 0 or 1.
    by_probability = len(classes) > 2 and hasattr(model, "predict_proba")
    decide = None if by_probability else getattr(model, "decision_function", None)
    read = decide or model.predict_proba
    columns = finite_columns(Table(read(X), "the estimator's scores"))
    if len(columns) == 1 and len(model.classes_) == 2:
        columns = [-columns[0], columns[0]]
    if len(columns) != len(model.classes_):
        raise ValueError(
            f"the estimator gives {len(columns)} scores a row for {len(model.classes_)} classes, "
            "and must give one for each"
        )
    scores = np.zeros((len(classes), len(columns[0])))
    scores[np.searchsorted(classes, model.classes_)] = columns
    return _rounded(scores[1:] if len(classes) == 2 else scores, decide is None)


def fit_maps(method: str, scores: Floats, codes: Integers, weights: Floats | None) -> list[Any]:
    """Return the map of each row of ``scores``: that of its class against the rest."""
    if weights is not None:
        # Weights that are counts stay so. Smaller ones would let a new row outweigh the others.
        weights = weights / min(weights[weights > 0].mean(), 1.0)
    fit = venn_abers if method == "venn-abers" else isotonic_curve
    first = 1 if len(scores) == 1 else 0
    return [fit(own, codes == k, weights=weights) for k, own in enumerate(scores, first)]


def evidence(maps: list[Any], scores: Floats) -> Floats:
    """Return 2 x maps x rows: what one fold says against and for each class, to be averaged."""
    if isinstance(maps[0], VennAbers):
        p0, p1 = np.swapaxes(
            [one.interval(own) for one, own in zip(maps, scores, strict=True)], 0, 1
        )
        return np.log(np.maximum([1 - p0, p1], MARGIN))
    p = np.array([one(own) for one, own in zip(maps, scores, strict=True)])
    p = p if len(p) == 1 else _shares(p)
    return np.array([1 - p, p])


def probabilities(mean_evidence: Floats, geometric: bool, classes: int) -> Floats:
    """Return rows x classes probabilities.

    Venn-Abers folds combine as ``G(p1) / (G(1 - p0) + G(p1))``, with G the geometric mean.
    """
    sides = _shares(np.exp(mean_evidence) if geometric else mean_evidence)
    out: Floats = sides[:, 0] if classes == 2 else _shares(sides[1])
    return (out.clip(MARGIN, 1 - MARGIN) if geometric and classes > 1 else out).T.copy()


def _shares(values: Floats) -> Floats:
    """Return the values as shares of their sum along the first axis; equal if all are 0."""
    total = values.sum(axis=0)
    shares = np.full_like(values, 1 / len(values))
    np.divide(values, total, out=shares, where=total > 0)
    return shares


def _rounded(scores: Floats, are_probabilities: bool) -> Floats:
    """Drop the last digits, which depend on the batch that a row is in and so would break ties.

    A probability keeps the digits of its distance from 0 or 1, whichever is nearer.
    """
    origin = np.round(scores) if are_probabilities else 0.0
    fractions, exponents = np.frexp(scores - origin)
    rounded: Floats = origin + np.ldexp(np.round(fractions * 2.0**_BITS), exponents - _BITS)
    return rounded
