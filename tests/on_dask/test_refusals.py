"""What Dask collections cannot do is refused before anything is computed."""

from functools import partial

import dask
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf
from on_dask.support import cut, cut_frame, never
from support import noisy_plane, survey


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("absorb", np.arange(100) % 3),
        ("l1", 0.1),
        ("bounds", Bounds(0, 1)),
        ("constraints", LinearConstraint([[1, 1, 1]], 0, 1)),
        ("noncrossing", True),
        ("method", "br"),
        ("method", "fn"),
    ],
)
def test_other_options_are_refused_by_name(name, value):
    X, y = map(cut, noisy_plane(100, 2))
    with dask.config.set(scheduler=never), pytest.raises(ValueError, match=f"^{name}.* Dask"):
        tf.quantile_regression(X, y, [0.2, 0.5], **{name: value})


def test_what_needs_all_the_rows_is_refused_by_name():
    X, y = map(cut, noisy_plane(1000, 2))
    fit = tf.quantile_regression(X, y)
    calls = {
        **{se: partial(fit.summary, se) for se in ("iid", "rank", "boot")},
        "by": partial(tf.rq, "y ~ x", cut_frame(survey(100)), by="g"),
        "dual": partial(getattr, fit, "dual"),
        "bootstrap": fit.bootstrap,
        "alpha": partial(tf.QuantileRegressor(alpha=1.0).fit, X, y),
        "loss": partial(tf.isotonic_curve, y, y, loss="absolute"),
    }
    for name, call in calls.items():
        with dask.config.set(scheduler=never), pytest.raises(ValueError, match=name) as error:
            call()
        assert "Dask" in str(error.value)


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_other_functions_refuse_a_collection(kind):
    frame = survey(100)
    data, fit = cut_frame(frame), tf.quantile_regression(frame[["x", "z"]], frame.y)
    X, y = data[["x", "z"]], data.y
    if kind == "array":
        X, y = cut(frame[["x", "z"]].to_numpy()), cut(frame.y.to_numpy())
    calls = [
        partial(tf.quantile_process, X, y),
        partial(tf.quantile_regression_many, X, X),
        partial(tf.lasso_path, X, y),
        partial(tf.censored_quantile_regression, X, y, 0.5, lower=0),
        partial(tf.bayesian_quantile_regression, X, y),
        partial(tf.efficient_quantile_regression, X, y),
        partial(tf.quantile_spline, y, y),
        partial(tf.quantile, y, 0.5),
        partial(tf.quantile, [y, y], 0.5),
        partial(tf.rearrange, X),
        partial(tf.rolling_quantile_regression, X, y, window=20),
        partial(tf.rq, "y ~ x", {"x": y, "y": y}),
        partial(tf.rq, "y ~ x", frame, weights=y),
        partial(tf.isotonic_regression, y),
        partial(tf.isotonic_regression, frame.y, groups=y),
        partial(tf.unimodal_regression, y),
        partial(tf.isotonic_regression_grid, X),
        partial(tf.isotonic_regression_dag, y, [[0, 1]]),
        partial(tf.isotonic_surface, X, y),
        partial(tf.dose_response, y, y, y),
        partial(tf.quantile_regression, frame.x, frame.y, absorb=y),
        partial(fit.summary, cluster=y),
        partial(fit.bootstrap, cluster=y),
        partial(tf.IsotonicRegression().fit, y, y),
        partial(tf.QuantileRegressorCV().fit, X, y),
        partial(tf.QuantileForestRegressor().fit, X, y),
        partial(tf.ConformalQuantileRegressor().fit, X, y),
    ]
    for call in calls:
        with dask.config.set(scheduler=never), pytest.raises(TypeError, match="is a Dask coll"):
            call()
