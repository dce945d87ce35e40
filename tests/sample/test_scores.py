"""The scores against closed forms and their definitions, in memory and on Dask."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import taufit as tf

RNG = np.random.default_rng(0)
Y, W = RNG.normal(size=700), RNG.exponential(size=700)
TAUS = [0.9, 0.1, 0.5]
Q = norm.ppf(TAUS) + 0.3 * RNG.normal(size=(700, 1))
SCORES = {
    "pinball": lambda y, q, **o: tf.pinball_loss(y, q, TAUS, **o),
    "crps": lambda y, q, **o: tf.crps(y, q, TAUS, **o),
    "interval": lambda y, q, **o: tf.interval_score(y, q[:, 1], q[:, 0], 0.8, **o),
    "coverage": lambda y, q, **o: tf.coverage(y, q, TAUS, **o),
}


@pytest.mark.parametrize(
    ("taus", "tolerance"),
    [(np.arange(1, 100) / 100, 1e-3), (norm.cdf(np.linspace(4, -4, 801)), 1e-4)],
)
def test_crps_of_a_normal_law(taus, tolerance):
    exact = Y * (2 * norm.cdf(Y) - 1) + 2 * norm.pdf(Y) - 1 / np.sqrt(np.pi)
    quantiles = np.tile(5 + 2 * norm.ppf(taus), (700, 1))
    found = tf.crps(5 + 2 * Y, quantiles, taus, weights=W)
    assert found == pytest.approx(2 * np.average(exact, weights=W), rel=tolerance)


def test_crps_of_an_ensemble_and_of_a_point():
    members = np.sort(RNG.normal(size=(700, 8)), axis=1)
    spread = np.abs(members[:, :, None] - members[:, None]).mean(axis=(1, 2))
    exact = np.abs(members - Y[:, None]).mean(axis=1) - spread / 2
    assert_allclose(tf.crps(Y, members, (np.arange(8) + 0.5) / 8, average=False), exact)
    assert tf.crps(Y, 1.0, [0.1, 0.5, 0.5, 0.9]) == pytest.approx(np.abs(Y - 1).mean())


def test_interval_score_by_definition():
    lower, upper, levels = Q[:, [1, 2]], Q[:, [0, 0]], np.array([0.8, 0.4])
    miss = np.abs(Y[:, None] - np.clip(Y[:, None], lower, upper))
    exact = upper - lower + 2 / (1 - levels) * miss
    assert_allclose(tf.interval_score(Y, lower, upper, levels, average=False), exact)
    assert_allclose(tf.interval_score(Y, lower, upper, levels, weights=W), W @ exact / W.sum())


def test_coverage_counts_ties_and_agrees_with_pit():
    assert tf.coverage([0, 0, 1, 2], 0, 0.3, weights=[1, 2, 1, 4]) == 3 / 8
    below = tf.pit(Y, Q, TAUS)[:, None] <= TAUS
    assert_allclose(tf.coverage(Y, Q, TAUS, weights=W), W @ below / W.sum())


@pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)
def test_missing_rows(score):
    y, q, w = Y.copy(), Q.copy(), W.copy()
    y[3], q[300, 0], w[699] = np.nan, np.nan, np.nan
    with pytest.raises(ValueError, match="y contains NaN or a missing value at row 3"):
        score(y, q)
    kept = np.setdiff1d(range(700), [3, 300, 699])
    assert_allclose(
        score(y, q, weights=w, missing="drop"), score(Y[kept], Q[kept], weights=W[kept])
    )
    y[500] = np.inf
    with pytest.raises(ValueError, match="infinity at row 500"):
        score(y, q, missing="drop")
    with pytest.raises(ValueError, match="no row has a response"):
        score(Y * np.nan, q, missing="drop")


@pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)
def test_dask_gives_the_same_score(score):
    frame = dd.from_pandas(pd.DataFrame({"y": Y, "w": W}), npartitions=4)
    lazy = da.from_array(Q, chunks=((250, 0, 450), 3))
    assert_allclose(score(frame.y, lazy, weights=frame.w), score(Y, Q, weights=W))
    assert_allclose(score(da.from_array(Y, 99), Q), score(Y, Q))


def test_scores_by_row_are_lazy_on_dask():
    y, q = da.from_array(Y, 200), da.from_array(Q, (300, 3))
    assert_array_equal(tf.pit(y, q, TAUS).compute(), tf.pit(Y, Q, TAUS))
    assert_array_equal(*(tf.crps(*one, TAUS, average=False) for one in ((y, q), (Y, Q))))


def test_bad_input():
    with pytest.raises(ValueError, match="level must be strictly between"):
        tf.interval_score(Y, 0, 1, 90)
    with pytest.raises(ValueError, match="upper has 5 rows"):
        tf.interval_score(Y, Y, Y[:5], 0.9)
    with pytest.raises(ValueError, match="different indexes"):
        tf.interval_score(Y, pd.Series(Y), pd.Series(Y)[::-1], 0.9)
    with pytest.raises(ValueError, match="weights do not apply"):
        tf.crps(Y, Q, TAUS, weights=W, average=False)


def test_a_fan_has_nested_bands_in_the_order_of_time():
    times = pd.date_range("2024-01-01", periods=700, freq="h", tz="UTC")[::-1]
    ax = tf.plot_fan(Q, TAUS, y=pd.Series(Y, times, name="$load_1$"))
    median, observed = ax.lines
    assert_array_equal(median.get_ydata(), Q[::-1, 2])
    assert_array_equal(observed.get_ydata(), Y[::-1])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == set(Q[:, :2].ravel())
    assert ax.get_ylabel() == "$load_1$"
    ax.figure.canvas.draw()


def test_the_coverage_plot_draws_the_coverage():
    ax = tf.plot_coverage(Y, Q, TAUS, weights=W, label="ours")
    assert_allclose(ax.lines[-1].get_ydata(), np.sort(tf.coverage(Y, Q, TAUS, weights=W)))
    ax.figure.canvas.draw()
