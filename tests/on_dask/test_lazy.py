"""Predictions and residuals are lazy, and aligned with their rows."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from on_dask.support import cut, cut_frame, never
from support import noisy_plane, survey


@pytest.mark.parametrize("tau", [0.5, [0.9, 0.1]])
def test_the_estimator_and_lazy_predictions(tau):
    frame = survey(20_000)
    X, data = frame[["x", "z"]], cut_frame(frame)
    model = tf.QuantileRegressor(tau).fit(data[["x", "z"]], data.y, data.w)
    expected = tf.QuantileRegressor(tau).fit(X, frame.y, frame.w)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-10)
    assert model.feature_names_in_.tolist() == ["x", "z"]
    score = model.score(data[["x", "z"]], data.y, data.w)
    assert score == pytest.approx(expected.score(X, frame.y, frame.w), rel=1e-10)
    fit = tf.quantile_regression(X, frame.y, tau)
    with dask.config.set(scheduler=never):
        lazy = model.predict(data[["x", "z"]]), fit.predict(cut(X.to_numpy()))
        with pytest.raises(ValueError, match="differ from the fitted"):
            fit.predict(data[["z", "x"]])
    assert lazy[1].shape == fit.predict(X).shape
    assert_array_equal(lazy[0].compute(), model.predict(X))
    assert_array_equal(lazy[1].compute(), fit.predict(X))


@pytest.mark.parametrize("tau", [0.5, [0.9, 0.1]])
@pytest.mark.parametrize("weighted", [False, True])
def test_residuals_of_arrays_are_those_in_memory_and_cut_as_y_is(tau, weighted):
    X, y = noisy_plane(3000, 2)
    weights = np.arange(len(y)) % 3 if weighted else None
    lazy_y = da.from_array(y, 700)
    fit = tf.quantile_regression(cut(X), lazy_y, tau, weights=weights)
    with dask.config.set(scheduler=never):
        lazy = fit.residuals
    expected = tf.quantile_regression(X, y, tau, weights=weights).residuals
    assert (lazy.shape, lazy.chunks[-1]) == (expected.shape, lazy_y.chunks[0])
    assert_allclose(lazy.compute(), expected, atol=1e-12)
    assert not np.take_along_axis(lazy.compute(), fit.basis, -1).any()


@pytest.mark.parametrize("tau", [0.5, [0.9, 0.1]])
def test_residuals_have_the_index_and_the_partitions_of_y(tau):
    frame = survey(3000).rename(lambda row: 2 * row)
    X, data = frame[["x", "z"]], dd.from_pandas(frame, npartitions=4)
    expected = tf.quantile_regression(X, frame.y, tau).residuals.T
    for own in (data[["x", "z"]], cut_frame(X), cut(X.to_numpy()), X):
        lazy = tf.quantile_regression(own, data.y, tau).residuals
        assert lazy.divisions == data.divisions
        assert lazy.compute().index.equals(frame.index)
        assert_allclose(lazy.compute(), expected, atol=1e-12)
    assert np.ndim(tau) == 0 or lazy.columns.tolist() == tau
    residuals = tf.quantile_regression(data[["x", "z"]], frame.y, tau).residuals.compute()
    assert residuals.index.equals(frame.index)
    assert_allclose(residuals, expected, atol=1e-12)


def test_residuals_join_a_frame_whose_index_repeats(tmp_path):
    cut_frame(survey(3000)).to_parquet(tmp_path, write_index=False)
    for data in (own := dd.read_parquet(tmp_path), own.set_index("firm")):
        fit = tf.quantile_regression(data[["x"]], data.y)
        rows = data.assign(fitted=data.y - fit.residuals).compute()
        assert len(rows) == 3000
        assert_allclose(rows.fitted, fit.predict(rows[["x"]]))


def test_predictions_have_the_declared_partitions():
    frame = survey(3000)
    data = dd.from_pandas(frame, npartitions=4)
    fit = tf.quantile_regression(data[["x"]], data.y)
    lazy = data.y - fit.predict(data[["x"]])
    assert_allclose(lazy.compute(), fit.residuals.compute(), atol=1e-12)
