"""Reliability diagrams against their definition and model-diagnostics; the band by simulation."""

import json
import pickle
from itertools import combinations_with_replacement

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import isotonic_regression
from scipy.stats import norm

import taufit as tf
from support import ROOT

PARTS = ["score", "miscalibration", "discrimination", "uncertainty"]


def parts(r):
    return [getattr(r, name) for name in PARTS]


def calibrated(kind, n, rng):
    """Return outcomes, forecasts that are right, and the level."""
    f = rng.beta(1, 3, n)
    if kind == "probability":
        return rng.random(n) < f, f, None
    if kind == "mean":
        return f + (0.1 + f) * (rng.exponential(size=n) - 1), f, None
    return f + (0.1 + f) * (rng.normal(size=n) - norm.ppf(0.8)), f, 0.8


@pytest.mark.parametrize(
    "case", json.loads((ROOT / "tests/reference/reliability.json").read_text())
)
def test_the_parts_are_those_of_model_diagnostics(case):
    assert_allclose(parts(tf.reliability(**case["given"])), [case["parts"][name] for name in PARTS])


ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 3)), max_size=10)


@given(ROWS.filter(lambda rows: any(row[2] for row in rows)), st.sampled_from([None, 0.3]))
def test_the_parts_by_definition(rows, tau):
    f, y, w = np.array([row for row in rows if row[2]], float).T
    places = np.unique(f, return_inverse=True)[1]

    def score(c):
        r = y - c
        return np.average(r**2 if tau is None else r * (tau - (r < 0)), weights=w)

    if tau is None:
        total = np.bincount(places, w)
        curve = isotonic_regression(np.bincount(places, w * y) / total, weights=total).x
        best, constant = score(curve[places]), score(np.average(y, weights=w))
    else:
        curves = combinations_with_replacement(range(5), places.max() + 1)
        best, constant = min(score(np.array(c)[places]) for c in curves), min(map(score, y))
    forecast, outcome, weights = np.array(rows, np.float32).T
    r = tf.reliability(outcome, forecast, tau, weights=weights)
    assert_allclose(parts(r), [score(f), score(f) - best, constant - best, constant], atol=1e-12)


@pytest.mark.parametrize("kind", ["probability", "mean", "quantile"])
@pytest.mark.parametrize(("n", "fits"), [(300, 100), (40_000, 12)])
def test_the_band_holds_calibrated_curves_and_not_others(kind, n, fits):
    rng, inside = np.random.default_rng(0), []
    for seed in range(fits):
        y, f, tau = calibrated(kind, n, rng)
        r = tf.reliability(y, f, tau, level=0.9, draws=99, seed=seed)
        x, lower, upper = r.band
        inside.append(np.mean((lower <= r.curve(x)) & (r.curve(x) <= upper)))
    assert r.kind == kind
    assert 0.86 < np.mean(inside) < 0.97
    r = tf.reliability(y, np.sqrt(f), tau, draws=99)
    assert np.mean(r.curve(r.band.x) < r.band.lower) > 0.5


@pytest.mark.parametrize("kind", ["probability", "mean", "quantile"])
def test_dask_row_order_and_saving_change_nothing(kind):
    rng = np.random.default_rng(1)
    (y, f, tau), w = calibrated(kind, 900, rng), rng.integers(0, 4, 900)
    w[:100] = 0
    r = tf.reliability(y, f, tau, weights=w)
    y_lazy, f_lazy, w_lazy = (da.from_array(one, ((100, 0, 300, 500),)) for one in (y, f, w))
    for other in (
        tf.reliability(y_lazy, f_lazy, tau, weights=w_lazy),
        tf.reliability(y[::-1], f[::-1], tau, weights=w[::-1] / 4),
        tf.from_json(r.to_json()),
        pickle.loads(pickle.dumps(r)),
    ):
        assert_allclose(parts(other), parts(r))
        assert_allclose(other.band, r.band, atol=1e-12)
        assert_allclose(other.curve(f), r.curve(f))


@pytest.mark.parametrize(
    ("y", "forecast"),
    [([1], [0.3]), ([0, 0, 0], [0.1, 0.2, 0.9]), ([0, 1, 1], [0.5] * 3), ([5, 7, 9], [1e9, 2, 3])],
)
def test_odd_data_is_drawn(y, forecast):
    r = tf.reliability(y, forecast)
    ax = r.plot(Figure().subplots(), label="$a_1")
    ax.figure.canvas.draw()
    assert_array_equal(ax.lines[-1].get_ydata(), r.curve.y)
    assert r.score == pytest.approx(r.miscalibration - r.discrimination + r.uncertainty)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forecast": [0.1, np.nan]}, "forecast contains NaN or a missing value at row 1"),
        ({"forecast": [[0.1, 0.9]] * 2}, "forecast must be one column"),
        ({"tau": 1.5}, "tau must be strictly between"),
        ({"draws": 10}, "draws must be at least 40"),
        ({"weights": [0, 0]}, "weight"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        tf.reliability(**{"y": [0, 1], "forecast": [0.1, 0.2]} | options)
