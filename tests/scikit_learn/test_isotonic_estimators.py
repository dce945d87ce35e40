"""The isotonic estimators, beside scikit-learn's own and inside its tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import isotonic
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags

import taufit as tf
from support import assert_strictly_close

each_estimator = pytest.mark.parametrize(
    "kind", [tf.IsotonicRegression, tf.CenteredIsotonicRegression]
)


def noisy(n=400):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n).round(1)
    return x, x + rng.normal(size=n), rng.integers(0, 4, n)


def first_column(X):
    X = X if hasattr(X, "toarray") else np.asarray(X)
    return X[:, :1] if isinstance(X, np.ndarray) and X.ndim == 2 else X


class OnFirstColumn:
    """scikit-learn skips its checks of estimators that take one column, so this one takes any."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(first_column(X), y, sample_weight)

    def predict(self, X):
        return super().predict(first_column(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, True
        tags.regressor_tags.poor_score = True
        return tags


class Plain(OnFirstColumn, tf.IsotonicRegression):
    pass


class Centered(OnFirstColumn, tf.CenteredIsotonicRegression):
    pass


# These test rules on the shapes of X and y that are not those of an estimator of one variable.
CHECKS_OF_SHAPE = {
    "check_estimators_empty_data_messages",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
    "check_supervised_y_2d",
    "check_transformer_general",
}


@pytest.mark.parametrize("estimator", [Plain(), Centered()], ids=repr)
def test_scikit_learn_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not {name: error for name, error in failed.items() if name not in CHECKS_OF_SHAPE}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "options",
    [
        {"increasing": "auto", "out_of_bounds": "clip"},
        {"increasing": "auto", "out_of_bounds": "nan", "y_min": -1, "y_max": 0.5},
        {"increasing": False, "out_of_bounds": "clip"},
    ],
)
def test_same_as_scikit_learn(options, sign):
    x, y, weights = noisy()
    ours = tf.IsotonicRegression(**options).fit(x, sign * y, sample_weight=weights)
    theirs = isotonic.IsotonicRegression(**options).fit(x, sign * y, sample_weight=weights)
    for name in ("X_min_", "X_max_", "X_thresholds_", "y_thresholds_", "increasing_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-13, err_msg=name)
    points = np.linspace(-4, 4, 200)
    for values in (ours.predict(T=points), ours.transform(points[:, None]), ours.f_(points)):
        assert_strictly_close(values, theirs.predict(points), atol=1e-13)
    inside = np.abs(x) < 2
    assert ours.score(x[inside], y[inside]) == pytest.approx(theirs.score(x[inside], y[inside]))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_same_interface_as_scikit_learn():
    ours, theirs = tf.IsotonicRegression(), isotonic.IsotonicRegression()
    assert ours.get_params() == theirs.get_params() | {"out_of_bounds": "clip", "strict": False}
    assert get_tags(ours) == get_tags(theirs)
    assert str(ours.get_metadata_routing()) == str(theirs.get_metadata_routing())
    assert {name for name in dir(theirs) if name[0] != "_"} <= set(dir(ours))


def test_a_doubtful_direction_warns():
    with pytest.warns(UserWarning, match="spans zero"):
        tf.IsotonicRegression(increasing="auto").fit([0, 1, 2, 3, 4, 5], [0, -1, 2, -3, 4, -5])


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (tf.IsotonicRegression(strict=True), {"strict": True}),
        (tf.CenteredIsotonicRegression(y_max=1), {"centered": True, "y_max": 1}),
    ],
)
def test_estimators_are_the_function(estimator, options):
    x, y, weights = noisy()
    expected = tf.isotonic_curve(x, y, weights=weights, **options)
    assert_array_equal(estimator.fit_transform(x, y, sample_weight=weights), expected(x))


@each_estimator
def test_pickles_hold_only_knots(kind):
    x, y, _ = noisy(20_000)
    model = kind().fit(x, y)
    saved = pickle.dumps(model)
    assert len(saved) < 5000
    assert_array_equal(pickle.loads(saved).predict(x + 0.03), model.predict(x + 0.03))
    with pytest.raises(NotFittedError):
        clone(model).predict(x)


@each_estimator
def test_searches_pipelines_and_frames(kind):
    x, y, _ = noisy()
    X = pd.DataFrame({"score": x}, index=np.arange(len(x)) + 5)
    name = kind.__name__.lower()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), kind()), {f"{name}__increasing": [False, True]}
    )
    assert search.fit(X, y).best_params_ == {f"{name}__increasing": True}

    model = kind().set_output(transform="pandas").fit(X, y)
    expected = pd.DataFrame({f"{name}0": model.predict(X)}, index=X.index)
    pd.testing.assert_frame_equal(model.transform(X), expected)
    with pytest.raises(ValueError, match="differ from the fitted ones"):
        model.predict(X.rename(columns={"score": "age"}))
    assert_array_equal(model.predict(X["score"].rename("test")), model.predict(x))


@each_estimator
def test_errors_name_the_arguments(kind):
    with pytest.raises(ValueError, match=r"y contains NaN .* row 1"):
        kind(increasing="auto").fit([1, 2, 3], [1, np.nan, 3])
    with pytest.raises(ValueError, match="sample_weight contains a negative value"):
        kind().fit([1, 2], [1, 2], sample_weight=[1, -1])
    with pytest.raises(ValueError, match="X must be one column"):
        kind().fit(np.eye(2), [1, 2])
    with pytest.raises(ValueError, match="increasing must be True, False or 'auto'"):
        kind(increasing="yes").fit([1, 2], [1, 2])
    with pytest.raises(ValueError, match="T is 3 at row 0, outside"):
        kind(out_of_bounds="raise").fit([1, 2], [1, 2]).predict([3])
