"""Density-weighted fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import taufit as tf

efficient = tf.efficient_quantile_regression


def fan(n, seed=0, spread=lambda x: 0.1 + x):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=n)
    return x, 1 + 2 * x + spread(x) * rng.normal(size=n)


@pytest.mark.parametrize("options", [{}, {"between": (0.3, 0.7)}])
def test_the_spread_is_recovered_and_weights_the_fit(options):
    x, y = fan(20_000)
    given = 1.0 + np.arange(len(y)) % 3
    fit = efficient(x, y, [0.5, 0.9], weights=given, **options)
    floor = fit.spread.min()
    assert floor < 0.15
    np.testing.assert_allclose(fit.spread, np.maximum((0.1 + x) / 1.1, floor), rtol=0.2)
    np.testing.assert_array_equal(fit.weights, given / fit.spread)
    weighted = tf.quantile_regression(x, y, [0.5, 0.9], weights=fit.weights)
    np.testing.assert_array_equal(fit.coef, weighted.coef)
    np.testing.assert_allclose(fit.coef, [[1, 2], [1.128, 3.282]], atol=0.05)


@pytest.mark.parametrize(
    ("spread", "most"),
    [(lambda x: 0.1 + x, 0.75), (lambda x: 0.1 + x**2, 0.5), (np.ones_like, 1.08)],
)
def test_variance_and_coverage(spread, most):
    samples = [fan(500, seed, spread) for seed in range(300)]
    summaries = [efficient(*sample).summary() for sample in samples]
    ours = np.array([summary.coef for summary in summaries]) - [1, 2]
    plain = np.array([tf.quantile_regression(*sample).coef for sample in samples]) - [1, 2]
    assert ((ours**2).mean(axis=0) / (plain**2).mean(axis=0)).mean() < most
    assert 0.91 < np.mean([(s.lower < [1, 2]) & (s.upper > [1, 2]) for s in summaries]) < 0.98


def test_the_floor():
    assert efficient(*fan(5000, spread=lambda x: x**2)).spread.min() == 0.1
    # This spread never falls below 0.28 of its median, though a line through it does.
    assert efficient(*fan(5000, spread=lambda x: 0.2 + 1 / (1 + x))).spread.min() > 0.28


def test_tied_responses_keep_equal_weights():
    x = np.arange(100.0)
    assert (efficient(x, np.where(x % 10, 3, x)).spread == 1).all()


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_and_order(unit):
    x, y = fan(501)
    moved = efficient(x[::-1] * 1e6, y[::-1] * unit, weights=np.full(501, unit**-0.5))
    np.testing.assert_allclose(moved.coef * [1, 1e6] / unit, efficient(x, y).coef, rtol=1e-9)


def test_formula_with_other_columns_for_the_spread():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    frame = pd.DataFrame({"x": x, "y": x + (0.2 + np.abs(x)) * rng.normal(size=5000)})
    frame.loc[0, "x"] = np.nan
    fit = efficient("y ~ x", frame, spread_by=frame.x.abs())
    np.testing.assert_allclose(fit.spread, (0.2 + np.abs(x[1:])) / 0.874, rtol=0.2)
    assert repr(fit.summary()).startswith("Efficient quantile regression: y ~ x")
    saved = pickle.dumps(fit)
    assert len(saved) < 10_000
    for copy in (pickle.loads(saved), tf.EfficientFit.from_json(fit.to_json())):
        np.testing.assert_array_equal(copy.predict(frame), fit.predict(frame))
        with pytest.raises(ValueError, match="needs the training rows"):
            _ = copy.spread


def test_sparse_columns_are_read_and_absorbed_effects_refused():
    x, y = fan(100)
    np.testing.assert_allclose(efficient(csr_array(x[:, None]), y).coef, efficient(x, y).coef)
    with pytest.raises(ValueError, match="fixed effects"):
        efficient("y ~ x | g", {"x": x, "y": y, "g": x > 1})


def test_aliased_columns_warn_once():
    x, y = fan(300)
    with pytest.warns(tf.CollinearityWarning) as caught:
        fit = efficient(np.column_stack([x, 2 * x]), y)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_allclose(fit.coef, [*efficient(x, y).coef, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"between": (0.7, 0.3)}, "two rising levels"),
        ({"between": (0.3, 0.7), "spread_by": np.ones(50)}, "not both"),
        ({"spread_by": np.ones(49)}, "spread_by has 49 rows"),
        ({"spread_by": np.full(50, np.nan)}, "spread_by contains NaN"),
        ({"weights": -np.ones(50)}, "weights contains a negative"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        efficient(*fan(50), **options)
