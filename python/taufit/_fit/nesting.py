"""The linear restrictions that turn one fitted model into another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.options import Options
from taufit._fit.linear import Parts
from taufit._input.data import Data
from taufit._input.finite import columns_of
from taufit._input.sparse import SparseTable

# A column is a combination of others if they leave this share of its spread, plus this of its size.
_LEFT_OF_SPREAD, _LEFT_OF_SIZE = 1e-9, 1e-13


def restrictions(smaller: Parts, larger: Parts) -> NDArray[np.float64]:
    """Return independent rows R such that ``R @ coef == 0`` is the smaller model.

    Raises unless the fits share their rows, response, weights and levels, and each column of the
    smaller is a combination of the columns of the larger.
    """
    _require_same_problem(smaller, larger)
    columns, combinations = _columns(larger), []
    spare = dict(columns)
    for position, column in _columns(smaller).items():
        copy = next((j for j, other in spare.items() if _are_equal(column, other)), None)
        if copy is not None:
            del spare[copy]
        elif (combination := _combination(larger, column)) is not None:
            combinations.append(combination)
        else:
            raise ValueError(
                f"the fits are not nested: column {smaller.model.names[position]!r} of the "
                "smaller is not a combination of the columns of the larger"
                + (". Pass the smaller fit first" if len(columns) < _free(smaller) else "")
            )
    count = len(columns) - _free(smaller)
    if count < 1:
        raise ValueError("the two fits span the same model, so there is nothing to test")

    rows, places = np.zeros((count, larger.model.coef.shape[1])), list(spare)
    if combinations:
        sizes = np.array([_extent(column) for column in spare.values()])
        scaled = np.array(combinations)[:, places] * sizes
        scaled /= np.abs(scaled).max(axis=1, keepdims=True)
        rows[:, places] = np.linalg.svd(scaled)[2][len(scaled) :] * sizes
    else:
        rows[:, places] = np.eye(count)
    return rows


def _require_same_problem(smaller: Parts, larger: Parts) -> None:
    one, other = (fit.training.rows("nested_test") for fit in (smaller, larger))
    if smaller.model.levels != larger.model.levels:
        raise ValueError(
            f"the fits have different levels: {smaller.model.tau} and {larger.model.tau}"
        )
    if len(one.y) != len(other.y):
        raise ValueError(
            f"the fits have different rows: {len(one.y)} and {len(other.y)}. If incomplete rows "
            "were dropped, fit both models to the rows that the larger one uses"
        )
    weights = [1.0 if data.weights is None else data.weights for data in (one, other)]
    for what, differs in (("responses", one.y != other.y), ("weights", weights[0] != weights[1])):
        if np.any(differs):
            raise ValueError(f"the fits have different {what}, first at row {np.argmax(differs)}")


def _free(fit: Parts) -> int:
    return int(fit.model.coef.shape[1]) - len(fit.model.aliased)


def _columns(fit: Parts) -> dict[int, NDArray[Any]]:
    """Return the columns that are not aliased, by their position among the coefficients."""
    x = fit.training.rows("nested_test").x
    # A dense copy of a sparse X will do here without its proof, which costs a dense fit.
    copied = isinstance(x, SparseTable) and not fit.model.effects
    columns = columns_of(x.dense() if copied else fit.training.solved("nested_test").data.x)
    ones = [np.broadcast_to(1.0, x.rows)] * fit.model.schema.intercept
    return {j: column for j, column in enumerate(ones + columns) if j not in fit.model.aliased}


def _are_equal(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return bool(one[0] == other[0] and one[-1] == other[-1] and np.array_equal(one, other))


def _extent(column: NDArray[Any]) -> float:
    return float(column.max()) - float(column.min()) or abs(float(column[0]))


def _combination(fit: Parts, column: NDArray[Any]) -> NDArray[np.float64] | None:
    """Return the coefficients that give ``column`` from the fit's columns, if there are any."""
    data, target = fit.training.solved("nested_test").data, column.astype(np.float64)
    options = Options([0.5], fit.model.schema.intercept, fit.training.threads)
    found = _core.fit(Data(data.x, target, data.weights), options)
    weights = 1.0 if data.weights is None else data.weights
    spread = np.sum(weights * np.abs(target - np.average(target, weights=data.weights)))
    allowed = _LEFT_OF_SPREAD * spread + _LEFT_OF_SIZE * np.sum(weights * np.abs(target))
    return found.coef[0] if found.levels[0].loss <= allowed else None
