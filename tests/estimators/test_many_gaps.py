"""Responses with gaps, and grids of responses, against a loop of single fits."""

import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2))
GRID = X[:, :1, None] + RNG.normal(size=(40, 3, 4))
GAPS = RNG.random(GRID.shape) < 0.2
TAUS = [0.3, 0.7]


@pytest.mark.parametrize("y", [np.where(GAPS, np.nan, GRID), np.ma.array(GRID, mask=GAPS)])
@pytest.mark.parametrize("weights", [None, RNG.random(40), RNG.random(GRID.shape)])
@pytest.mark.parametrize("gap_in_x", [False, True])
def test_each_cell_drops_its_own_gaps(y, weights, gap_in_x):
    x = X.copy()
    x[5, 1] = np.nan if gap_in_x else 0
    fits = tf.quantile_regression_many(x, y, TAUS, weights=weights, missing="drop")
    assert (fits.coef.shape, fits.predict(X[:5]).shape) == ((3, 4, 2, 3), (5, 3, 4, 2))
    for cell in np.ndindex(3, 4):
        kept = ~GAPS[:, *cell] & ~np.isnan(x[:, 1])
        own = weights if np.ndim(weights) < 2 else weights[:, *cell]
        own = None if own is None else own[kept]
        alone = tf.quantile_regression(x[kept], GRID[kept, *cell], TAUS, weights=own)
        assert_allclose(fits.coef[cell], alone.coef)
        assert_allclose(fits.predict(X[:5])[:, *cell], alone.predict(X[:5]))
        assert fits.observations[cell] == kept.sum()
    for reopened in (tf.from_json(fits.to_json()), pickle.loads(pickle.dumps(fits))):
        assert_array_equal(reopened.coef, fits.coef)


def test_an_empty_cell_and_an_infinity_fail_alone():
    y = np.where(GAPS, np.nan, GRID)
    y[:, 0, 1], y[30, 2, 2] = np.nan, np.inf
    with pytest.warns(tf.FailedFitWarning, match=r"2 of 12.*response \(0, 1\): too few rows: 0"):
        fits = tf.quantile_regression_many(X, y, missing="drop")
    assert fits.status[2, 2] == "y contains infinity at row 30"
    assert np.isnan(fits.loss).sum() == 2


def test_groups_drop_their_gaps():
    y, groups = np.where(GAPS, np.nan, GRID)[:, 0, 0], np.arange(40) % 2
    kept = ~np.isnan(y)
    fits = tf.quantile_regression_many(X, y, groups=groups, missing="drop")
    assert_allclose(
        fits.coef, tf.quantile_regression_many(X[kept], y[kept], groups=groups[kept]).coef
    )


def test_a_trend_for_each_cell_of_an_xarray_grid():
    def slopes(y):
        return tf.quantile_regression_many(X[:, 0], y, axis=-1, missing="drop").coef[..., 1]

    grid = xr.DataArray(np.where(GAPS, np.nan, GRID), dims=["time", "lat", "lon"])
    expected = tf.quantile_regression_many(X[:, 0], grid, missing="drop").coef[..., 1]
    assert_array_equal(xr.apply_ufunc(slopes, grid, input_core_dims=[["time"]]), expected)
    assert_array_equal(slopes(grid.values[:, 0].T), expected[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axis": 3}, "axis is 3"),
        ({"missing": "omit"}, "missing must be 'raise' or 'drop'"),
        ({"weights": np.ones((40, 12))}, "or the shape of y"),
        ({"groups": np.zeros(40)}, "y must be one column"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        tf.quantile_regression_many(X, GRID, **options)
