"""What every model does, whatever it estimates and however its data is stored."""

import copy
import inspect
import pickle
import pickletools
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds

import taufit as tf
from saved.kinds import KINDS, assert_same, attributes, plain
from support import survey

DATA = survey(200).assign(y=lambda data: np.minimum(data.y, 4))
NEW = DATA[:7]
TAUS = [0.5, 0.25]
EVERYTHING = {"summary", "bootstrap", "plot", "plot_curves"}


def curve(x, a, b, c):
    columns = np.asarray(x).reshape(len(x), -1)
    return a + np.sinh(b) * columns[:, 0] + c * columns[:, -1] ** 2


# Each model's function with its options, and which of `EVERYTHING` it offers.
MODELS = {
    "plain": (partial(tf.quantile_regression, tau=TAUS), EVERYTHING),
    "one level": (tf.quantile_regression, EVERYTHING),
    "lasso": (partial(tf.quantile_regression, tau=TAUS, l1=0.05), {"plot_curves"}),
    "slack bounds": (partial(tf.quantile_regression, bounds=Bounds(-9)), EVERYTHING),
    "binding bounds": (partial(tf.quantile_regression, bounds=Bounds(2)), {"plot_curves"}),
    "noncrossing": (partial(tf.quantile_regression, tau=TAUS, noncrossing=True), EVERYTHING),
    "efficient": (partial(tf.efficient_quantile_regression, tau=TAUS), EVERYTHING),
    "location-scale": (partial(tf.location_scale_quantile_regression, tau=TAUS), EVERYTHING),
    "unconditional": (partial(tf.unconditional_quantile_regression, tau=TAUS), EVERYTHING),
    "censored": (partial(tf.censored_quantile_regression, tau=TAUS, upper=4), EVERYTHING),
    "bayesian": (
        partial(tf.bayesian_quantile_regression, tau=TAUS, seed=1, draws=50, thin=1),
        EVERYTHING - {"bootstrap"},
    ),
    "nonlinear": (partial(tf.nonlinear_quantile_regression, curve, tau=TAUS), EVERYTHING),
    "batch": (partial(tf.quantile_regression_many, tau=TAUS), set()),
    "process": (tf.quantile_process, {"plot"}),
    "path": (partial(tf.lasso_path, l1=5), {"plot"}),
    "spline": (partial(tf.quantile_spline, tau=TAUS, penalty=1), {"plot", "plot_curves"}),
}

pytestmark = pytest.mark.filterwarnings("ignore::taufit.ConvergenceWarning")


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture
def function(name):
    return MODELS[name][0]


@pytest.fixture
def columns(name):
    return ["x"] if name == "spline" else ["x", "z"]


@pytest.fixture
def formula(columns):
    return "y ~ " + " + ".join(columns)


@pytest.fixture(params=["arrays", "formula"])
def fit(request, function, columns, formula):
    return (
        function(formula, DATA) if request.param == "formula" else function(DATA[columns], DATA.y)
    )


@pytest.fixture
def new(fit, columns):
    return NEW if fit.formula else NEW[columns]


def test_every_function_of_x_and_y_is_a_model():
    def takes_a_formula(value):
        return inspect.isfunction(value) and "context" in inspect.signature(value).parameters

    public = {getattr(tf, name) for name in tf.__all__}
    tested = {getattr(function, "func", function) for function, _ in MODELS.values()}
    # Its formulas and arguments have more parts, so `test_instruments_keep_the_contract` takes it.
    tested.add(tf.iv_quantile_regression)
    # It has a fit for each row, and is held against a loop of plain fits in its own tests.
    tested.add(tf.rolling_quantile_regression)
    assert set(filter(takes_a_formula, public)) == tested | {tf.rq, tf.from_json, tf.decompose}


def test_a_formula_gives_the_fit_of_its_columns(function, columns, formula):
    expected = function(DATA[columns], DATA.y)
    for fit in (function(formula, DATA), function(formula, data=pl.from_pandas(DATA))):
        assert (type(fit), fit.names, fit.formula) == (type(expected), expected.names, formula)
        assert (fit.response, fit.rows) == ("y", len(DATA))
        assert_array_equal(fit.tau, expected.tau)
        assert_array_equal(fit.coef, expected.coef)
        assert_array_equal(fit.predict(NEW), expected.predict(NEW[columns]))


def test_a_formula_drops_gaps_and_finds_the_callers_names(function):
    def shifted(x):
        return x + 1

    gaps = DATA.assign(x=DATA.x.where(DATA.index != 2))
    fit = function("y ~ shifted(x)", data=gaps)
    assert (fit.rows, fit.incomplete_rows) == (len(DATA) - 1, 1)
    missing = np.isnan(fit.predict(gaps[:4]).reshape(4, -1))
    assert missing.all(axis=1).tolist() == missing.any(axis=1).tolist() == [0, 0, 1, 0]
    assert_array_equal(function("y ~ f(x)", gaps, context={"f": shifted}).coef, fit.coef)


def test_the_data_must_be_given_once(function, columns, formula):
    for arguments, options in [
        ((formula,), {}),
        ((formula, DATA), {"data": DATA}),
        ((DATA[columns],), {}),
        ((DATA[columns], DATA.y), {"data": DATA}),
        ((DATA[columns], DATA.y), {"context": {}}),
    ]:
        with pytest.raises(TypeError):
            function(*arguments, **options)


def test_the_frame_labels_each_coefficient(fit):
    frame = fit.to_frame()
    assert isinstance(frame, pd.DataFrame)
    assert_array_equal(frame["coef"], np.ravel(fit.coef))
    assert frame["term"].tolist() == fit.names * (len(frame) // len(fit.names))
    assert not frame.drop(columns="coef").duplicated().any()


def test_it_saves_whole(fit, new):
    text = fit.to_json()
    read = [kind.from_json(text, context={"curve": curve}) for kind in (tf, type(fit))]
    for opened in (*read, pickle.loads(pickle.dumps(fit))):
        assert (type(opened), repr(opened), opened.to_json()) == (type(fit), repr(fit), text)
        assert_array_equal(opened.predict(new), fit.predict(new), strict=True)
        for attribute, value in attributes(opened).items():
            np.testing.assert_equal(value, plain(getattr(fit, attribute)), err_msg=attribute)


def test_it_is_frozen(fit):
    with pytest.raises(AttributeError):
        fit.coef = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.coef[...] = 0
    assert copy.deepcopy(fit) is fit


@pytest.mark.parametrize("method", sorted(EVERYTHING))
def test_it_answers_or_refuses_with_a_reason(name, fit, method):
    axes = Figure().subplots(1, len(fit.names) if name not in ("path", "spline") else 1)
    options = {"plot": {"ax": axes}, "plot_curves": {"x": "x", "ax": np.ravel(axes)[0]}}
    call = partial(getattr(fit, method), **options.get(method, {}))
    if method in MODELS[name][1]:
        assert call() is not None
    else:
        with pytest.raises(tf.NotOfferedError, match=r"is not offered \w+ .{20}"):
            call()


@pytest.mark.parametrize("tau", [0.5, TAUS])
def test_instruments_keep_the_contract(tau):
    data = DATA.assign(near=DATA.z + DATA.z.std() * np.sin(np.arange(len(DATA))) / 4)
    function = partial(tf.iv_quantile_regression, tau=tau)
    by_formula = function("y ~ x | z ~ near", pl.from_pandas(data))
    by_arrays = function(data[["x"]], data.y, endogenous=data.z, instruments=data.near)
    assert (by_formula.names, by_formula.formula) == (by_arrays.names, "y ~ x | z ~ near")
    assert_array_equal(by_formula.predict(NEW), by_arrays.predict(NEW[["x", "z"]]))
    for fit, new in [(by_formula, NEW), (by_arrays, NEW[["x", "z"]])]:
        test_the_frame_labels_each_coefficient(fit)
        test_it_saves_whole(fit, new)
        test_it_is_frozen(fit)
        assert fit.bootstrap(3, seed=1).draws.shape == (3, *fit.coef.shape)
        for method in sorted(EVERYTHING - {"bootstrap"}):
            test_it_answers_or_refuses_with_a_reason("plain", fit, method)


@pytest.mark.parametrize("kept_sparse", [False, True])
@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"spline"}))
def test_storage_changes_no_result(function, kept_sparse, monkeypatch):
    if kept_sparse:
        monkeypatch.setattr("taufit._input.sparse._SMALL_ENTRIES", 0)
        monkeypatch.setattr("taufit._input.sparse._FULL_SHARE", 2)
    X = DATA[["x", "z"]].to_numpy()
    dense, sparse = function(X, DATA.y), function(sp.csr_array(X), DATA.y)
    assert type(sparse) is type(dense)
    assert_allclose(sparse.predict(sp.csr_array(X)), dense.predict(X), atol=1e-8)
    effort = {"method", "pivots", "iterations", "passes", "sample_size", "band_size"}
    found = attributes(sparse)
    for attribute, value in attributes(dense).items():
        if attribute not in effort:
            assert_same(found[attribute], value, attribute, rel=1e-7, abs=1e-8)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_names_no_private_module(kind):
    pickled = pickle.dumps(KINDS[kind][0]())
    words = [word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)]
    assert [word for word in words if word.startswith("taufit._")] == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "rq-text"])
def test_every_result_that_has_json_opens_from_it(kind):
    make, ask = KINDS[kind]
    if hasattr(result := make(), "to_json"):
        context = {"cube": lambda x: x**3}
        opened = tf.from_json(result.to_json(), context=context)
        assert (type(opened), repr(opened)) == (type(result), repr(result))
        np.testing.assert_equal(plain(ask(opened)), plain(ask(result)))
    else:
        assert hasattr(result, "get_params") or kind in ("test", "solver")


def test_groups_of_a_formula_route_its_predictions():
    fits = tf.quantile_regression_many("y ~ log(x)", DATA, TAUS, groups="g")
    for label, coef in zip(fits.labels, fits.coef, strict=True):
        alone = tf.rq("y ~ log(x)", DATA[DATA.g == label], TAUS)
        assert_allclose(coef, alone.coef)
        assert_allclose(fits.predict(DATA)[DATA.g == label], alone.predict(DATA[DATA.g == label]))
    assert fits.to_frame().columns.tolist() == ["group", "tau", "term", "coef"]
