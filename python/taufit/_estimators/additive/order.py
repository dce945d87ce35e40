"""What keeps the levels of an additive fit distinct, and in order between its rows."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from taufit._base.types import Floats, Integers
from taufit._estimators.additive.trials import Program, Rows
from taufit._estimators.linear.request import Order
from taufit._fit.given import Given
from taufit._input.data import Data

if TYPE_CHECKING:
    from taufit._formula.encoding import Encoding

# Neighbours stay this share of their usual distance apart. It is small enough to leave the true
# quantiles alone where the distribution changes its shape, and large enough to see on a chart.
_GAP_SHARE = 1 / 3
# The local scale is no less than ``_SCALE_ERROR / sqrt(rows)`` of the typical residual, within
# these limits. At the edge of a small sample, its estimate can fall to nothing by chance.
_SCALE_ERROR, _LEAST_SCALE = 8.0, (0.05, 0.5)
# The distance between two normal quantiles counts as much as this many residuals between them.
_NORMAL_ROWS = 10
# Order holds at this many values of the smooths' variable: about five between two knots.
_GRID = 100
# The other variables are held at the values of at most this many rows. Many more points are nearly
# dependent, and slow the solver a hundredfold on small samples.
_PROFILES = 12


def order_of(given: Given, program: Program, penalties: Floats) -> Order:
    """Return the least gaps between the levels, and the further points at which they hold."""
    rows = Rows.of(given)
    if not (counted := rows.weights > 0).all():
        rows = rows.take(counted)
    points = _points(given, rows.x, np.flatnonzero(counted))
    gaps = _gaps(program, rows, penalties, points)
    return Order(gaps, Data(points, np.zeros(len(points)), None) if len(points) else None)


def _gaps(program: Program, rows: Rows, penalties: Floats, points: Floats) -> Floats | None:
    """Return links x coefficients: a share of the gaps of a location-scale model.

    Its location is the median, its scale is the median size of the residuals, and its quantiles
    are those of the residuals over their scale.
    """
    if (constant := _constant(program, rows.x)) is None:
        return None
    median = program._replace(levels=[0.5])
    residuals = median.residuals(median.fit(rows, penalties, None), rows)[:, 0]
    # The rows that the median passes through are left with rounding, and say nothing of the scale.
    rounding = 1e3 * np.finfo(np.float64).eps * np.abs(rows.y).mean()
    if not (apart := np.abs(residuals) > rounding).any():
        return None
    sizes = rows._replace(y=np.abs(residuals))
    sizes = sizes if apart.all() else sizes._replace(weights=rows.weights * apart)
    scale = median._replace(bounds=None, constraints=None).fit(sizes, penalties, None).coef[0]
    at_rows, at_points = (_values(x, scale, program.intercept) for x in (rows.x, points))
    typical = _quantiles(sizes.y[apart], rows.weights[apart], [0.5])[0]
    share = np.clip(_SCALE_ERROR / np.sqrt(len(np.unique(residuals[apart]))), *_LEAST_SCALE)
    lift = max(0.0, share * typical - at_points.min(initial=at_rows.min()))
    # Rows on the scale's own fit are at 1 or -1, and must tie whatever their rounding.
    standard = (residuals * apart / (at_rows + lift)).round(6)
    steps = _steps(standard, rows.weights, sorted(program.levels))
    return np.outer(_GAP_SHARE * steps, scale + lift * constant)


def _steps(standard: Floats, weights: Floats, levels: list[float]) -> Floats:
    """Return the distances between quantiles of residuals whose median size is about 1.

    Where few residuals lie between two levels, the distance leans on a normal distribution's.
    """
    normal = NormalDist(sigma=1 / NormalDist().inv_cdf(0.75))
    expected = np.diff([normal.inv_cdf(level) for level in levels])
    found = np.diff(_quantiles(standard, weights, levels))
    between = len(np.unique(standard)) * np.diff(levels)
    return np.asarray((between * found + _NORMAL_ROWS * expected) / (between + _NORMAL_ROWS))


def _constant(program: Program, x: Floats) -> Floats | None:
    """Return coefficients whose fitted value is 1, unless there are none that no limit holds."""
    if program.intercept:
        constant = np.eye(1, 1 + x.shape[1])[0]
    else:
        constant = np.linalg.lstsq(x, np.ones(len(x)), rcond=None)[0].round(9)
        if not np.allclose(x @ constant, 1):
            return None
    limited = np.zeros(len(constant), np.bool_)
    if program.bounds is not None:
        limited |= np.isfinite(program.bounds).any(axis=0)
    if program.constraints is not None:
        limited |= program.constraints.matrix.any(axis=0)
    return None if constant[limited].any() else constant


def _values(x: Floats, coef: Floats, intercept: bool) -> Floats:
    # BLAS could round differently on another number of threads.
    return np.asarray(np.einsum("ij,j->i", x, coef[intercept:]) + coef[0] * intercept)


def _quantiles(values: Floats, weights: Floats, levels: list[float]) -> Floats:
    """Return weighted quantiles that rise strictly with the level, unless all values are equal."""
    distinct, codes = np.unique(values, return_inverse=True)
    masses = np.bincount(codes, weights)
    middles = masses.cumsum() - masses / 2
    places = middles[0] + np.multiply(levels, middles[-1] - middles[0])
    return np.asarray(np.interp(places, middles, distinct))


def _points(given: Given, x: Floats, positions: Integers) -> Floats:
    """Return the X of some of the rows, with the variable of the smooths moved along a grid.

    There are none if the smooths have several variables, since no small grid covers those.
    ``x`` has the rows at these ``positions`` among the formula's complete ones.
    """
    import pandas as pd

    from taufit._formula.encoding import Encoding

    encoding, source = given.schema.formula, given.source
    assert isinstance(encoding, Encoding)
    assert source is not None
    names = _smooth_columns(given, encoding)
    if len(names) != 1 or any(one.mixes_rows() for one in encoding.factors):
        return x[:0]
    positions = positions if source.rows is None else source.rows[positions]
    columns = {name: pd.Series(source.frame.held(name)) for name in encoding.variables}
    if (varied := columns.pop(names[0])).dtype.kind not in "iuf":
        return x[:0]
    distinct = np.unique(varied.iloc[positions].dropna().to_numpy(np.float64))
    # Half follow the knots, and half cross any gaps in the data.
    shares = np.linspace(0, 1, _GRID // 2)
    grid = np.r_[np.quantile(distinct, shares), np.quantile(distinct[[0, -1]], shares)]

    extreme = positions[_extreme_rows(x)]
    held = {name: one.iloc[extreme].reset_index(drop=True) for name, one in columns.items()}
    others = pd.DataFrame({**held, names[0]: np.zeros(len(extreme))}).drop_duplicates()
    profiles = np.arange(0, len(others), -(-len(others) // _PROFILES))
    new = others.iloc[profiles.repeat(_GRID)].reset_index(drop=True)
    new[names[0]] = np.tile(grid, len(profiles))
    if (table := encoding.encode(new, "data")[0]) is None:
        return x[:0]
    values = table.dense().values
    points = np.column_stack(values) if isinstance(values, list) else values
    return np.asarray(np.unique(points[np.isfinite(points).all(axis=1)], axis=0))


def _smooth_columns(given: Given, encoding: "Encoding") -> list[str]:
    """Return the frame's columns that smooth terms vary with, and that no factor has levels of."""
    from taufit._formula.syntax import read

    def columns(texts: list[str]) -> set[str]:
        return {name for text in texts for name in read(text, names).values}

    names = dict.fromkeys(encoding.variables, 0)
    smooth = columns([text for term in given.smooths for text in term.variables])
    smooth -= columns([term.by for term in given.smooths if term.by and term.by_levels])
    for factor, levels in zip(encoding.factors, encoding.levels, strict=True):
        smooth -= set(factor.columns if levels is not None else ())
    return [name for name in names if name in smooth]


def _extreme_rows(x: Floats) -> Integers:
    """Return rows at which some column is least or greatest, whatever the order of the rows."""
    prints = _values(x, np.random.default_rng(0).random(x.shape[1]), False)
    rows = []
    for column in x.T:
        for end in (column.min(), column.max()):
            tied = np.flatnonzero(column == end)
            rows.append(tied[prints[tied].argmax()])
    return np.asarray(np.array(rows)[np.unique(prints[rows], return_index=True)[1]])
