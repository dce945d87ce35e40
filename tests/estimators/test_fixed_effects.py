"""Fixed effects are fitted exactly, and work with the rest of a fit."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import taufit as tf
from oracles.sparse import assert_proved, dummies, full_design, least_objective, panel
from support import ROOT

REFERENCE = ROOT / "tests/reference"


def quietly(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.CollinearityWarning)
        return tf.quantile_regression(*arguments, **options)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.integers(1, 120),
    st.lists(st.integers(1, 40), max_size=3),
    st.integers(0, 12),
    st.sampled_from([0.5, 0.5, 0.25, 0.9, 0.01]),
    st.tuples(*[st.booleans()] * 4),
)
def test_against_highs(seed, rows, sizes, columns, tau, flags):
    whole_x, whole_y, weighted, sparse = flags
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < rng.random())
    X, y = X.round() if whole_x else X, 2 * rng.standard_t(2, rows)
    y = y.round() if whole_y else y
    weights = np.r_[1.0, rng.integers(0, 4, rows - 1)] if weighted else None
    sets = [rng.integers(0, size, rows) for size in sizes]
    given_x = sp.csr_array(X) if sparse or not sets else X
    fit = quietly(given_x, y, tau, weights=weights, absorb=sets or None)

    sets = sets or [np.zeros(rows)]
    Z = full_design(X, sets)
    assert fit.loss == pytest.approx(least_objective(Z, y, tau, weights), rel=1e-8, abs=1e-8)
    assert_proved(fit, given_x, sets, y, weights)
    kept = Z.toarray()[np.ones(rows, bool) if weights is None else weights > 0]
    ranks = [np.linalg.matrix_rank(kept[:, : Z.shape[1] - j]) for j in range(columns, -1, -1)]
    assert fit.aliased[len(fit.coef) - columns :].tolist() == (np.diff(ranks) == 0).tolist()
    assert len(fit.basis) == ranks[-1]


def test_against_r():
    data = pd.read_csv(REFERENCE / "effects.csv")
    for tau, loss, *slopes in pd.read_csv(REFERENCE / "effects_sfn.csv").to_numpy():
        fit = tf.rq("y ~ x1 + x2 | firm + year", data, tau)
        assert fit.loss == pytest.approx(loss, rel=1e-7)
        assert fit.loss <= loss * (1 + 1e-12)
        np.testing.assert_allclose(fit.coef, slopes, atol=1e-5)


def test_equals_the_dense_fit_with_dummies():
    X, sets, y = panel(1500, [40, 7])
    weights = np.random.default_rng(1).random(len(y))
    fit = tf.quantile_regression(X, y, [0.7, 0.2], weights=weights, absorb=sets)
    Z = full_design(X, sets).toarray()
    dense = quietly(Z, y, [0.7, 0.2], weights=weights, fit_intercept=False)
    np.testing.assert_allclose(fit.coef, dense.coef[:, -2:], rtol=1e-10)
    np.testing.assert_allclose(fit.predict(X, absorb=sets), dense.predict(Z), atol=1e-10)
    for name in ("loss", "r1", "aic", "bic", "basis", "unique", "dual", "residuals"):
        np.testing.assert_allclose(getattr(fit, name), getattr(dense, name), atol=1e-9)
    later = fit.effects["absorb1"].values[:, sets[1]]
    np.testing.assert_allclose(later @ weights, 0, atol=1e-10)


@pytest.mark.parametrize("tau", [0.5, 0.9])
@pytest.mark.parametrize("sizes", [[5000], [2500, 150], [30, 20, 10]])
@pytest.mark.parametrize("response", ["continuous", "whole", "tenths", "mostly zero"])
def test_large_and_degenerate(tau, sizes, response):
    X, sets, y = panel(12_000, sizes)
    y = {"continuous": y, "whole": y.round(), "tenths": y.round(1), "mostly zero": y * (y > 3)}
    X = np.c_[X[:, 0] > 0, X[:, 1].round()]
    assert_proved(tf.quantile_regression(X, y[response], tau, absorb=sets), X, sets, y[response])


def test_units_order_and_threads_do_not_matter():
    X, sets, y = panel(20_000, [900, 12])
    fit = tf.quantile_regression(X, y, absorb=sets, threads=1)
    again = tf.quantile_regression(np.asfortranarray(X), y, absorb=np.c_[*sets], threads=3)
    assert np.array_equal(fit.coef, again.coef)
    order, units = np.random.default_rng(0).permutation(len(y)), np.array([1e-90, 1e60])
    moved = (X[order] + [0, 1e6]) * units, 1e100 * (y[order] + 1e6)
    other = tf.quantile_regression(*moved, absorb=[one[order] for one in sets])
    np.testing.assert_allclose(other.coef * units / 1e100, fit.coef, rtol=1e-7)
    effects = other.effects["absorb1"].values / 1e100
    np.testing.assert_allclose(effects, fit.effects["absorb1"].values, atol=1e-6)


def test_outliers_wild_weights_and_correlated_columns():
    X, sets, y = panel(4000, [200, 9])
    rng = np.random.default_rng(2)
    year = 2000 + 5 * X[:, 0]
    assert_proved(quietly(np.c_[year, year**2], y, absorb=sets), np.c_[year, year**2], sets, y)
    weights = rng.lognormal(sigma=4, size=len(y))
    fit = tf.quantile_regression(X, y, 0.3, weights=weights, absorb=sets)
    assert_proved(fit, X, sets, y, weights)
    wild = np.where(fit.residuals > 1, y + 1e12 * (rng.random(len(y)) < 0.05), y)
    other = tf.quantile_regression(X, wild, 0.3, weights=weights, absorb=sets)
    np.testing.assert_allclose(other.coef, fit.coef, rtol=1e-9)


def test_singletons_disconnected_sets_and_absorbed_columns():
    X, (firm, year), y = panel(600, [30, 6])
    year = year + 10 * (firm % 3)
    plain = tf.quantile_regression(X, y, 0.3, absorb=[firm, year])
    frame = pd.DataFrame({"a": X[:, 0], "size": firm * 0.1, "age": year - firm * 0.3, "b": X[:, 1]})
    with pytest.warns(tf.CollinearityWarning, match="fixed effects.*'size', 'age'") as caught:
        fit = tf.quantile_regression(frame, y, 0.3, absorb=[firm, year])
    assert caught[0].filename == __file__
    np.testing.assert_allclose(fit.coef, [plain.coef[0], 0, 0, plain.coef[1]], rtol=1e-10)
    sets = [np.r_[firm, 100:105], np.r_[year, year[:5]]]
    more = tf.quantile_regression(np.r_[X, X[:5]], np.r_[y, 50:55], 0.3, absorb=sets)
    np.testing.assert_allclose(more.coef, plain.coef, rtol=1e-10)


def test_only_effects_gives_each_groups_quantile():
    _, (codes,), y = panel(500, [20])
    fit = tf.rq("y ~ 1 | g", {"y": y, "g": codes})
    wanted = [np.quantile(y[codes == g], 0.5, method="inverted_cdf") for g in np.unique(codes)]
    np.testing.assert_allclose(fit.effects["g"].values, wanted, atol=1e-14)
    assert tf.QuantileFit.from_json(fit.to_json()).predict({"g": [3]}) == fit.effects["g"][3]


@pytest.fixture
def frame():
    X, (firm, year), y = panel(800, [25, 5])
    columns = {"y": y, "x": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")}
    years = pd.to_datetime((2000 + year).astype(str), format="%Y")
    return pd.DataFrame(columns | {"firm": [f"f{code}" for code in firm], "year": years})


def test_formulas(frame):
    frame.loc[3, "firm"] = None
    fit = tf.rq("y ~ x + kind | firm + year", frame, 0.37)
    dense = tf.rq("y ~ x + kind + firm + C(year)", frame, 0.37)
    assert (fit.names, fit.incomplete_rows) == (["x", "kind[T.b]"], 1)
    np.testing.assert_allclose(fit.predict(frame), dense.predict(frame), atol=1e-9)
    assert fit.loss == pytest.approx(tf.rq("y ~ . - 1 | firm + year", frame, 0.37).loss)
    assert fit.effects["year"].to_frame().shape == (5, 1)
    assert "firm (25)" in repr(fit)
    crossed = tf.rq("y ~ x | kind:year", frame)
    labels = frame.kind + frame.year.astype(str)
    assert crossed.loss == pytest.approx(
        tf.quantile_regression(frame.x, frame.y, absorb=labels).loss
    )
    with pytest.raises(ValueError, match="firm has the level 'new' at row 0"):
        fit.predict(frame.assign(firm="new"))
    with pytest.raises(ValueError, match=r"one '\|'"):
        tf.rq("y ~ x | firm | year", frame)


def test_saved_fits_predict(frame):
    labels = frame[["firm", "year"]]
    by_formula = tf.rq("y ~ x | firm + kind:year", frame, [0.2, 0.6])
    by_arrays = tf.quantile_regression(frame[["x"]], frame.y, [0.2, 0.6], absorb=labels)
    for fit, X, options in (by_formula, frame, {}), (by_arrays, frame[["x"]], {"absorb": labels}):
        for copy in pickle.loads(pickle.dumps(fit)), tf.QuantileFit.from_json(fit.to_json()):
            assert np.array_equal(copy.predict(X, **options), fit.predict(X, **options))
            assert np.array_equal(copy.aic, fit.aic)
            with pytest.raises(ValueError, match="training rows"):
                copy.summary()
    state = json.loads(by_arrays.to_json())
    state["effects"][0]["labels"]["values"].pop()
    with pytest.raises(ValueError, match="damaged"):
        tf.QuantileFit.from_json(json.dumps(state))


def test_forms_of_labels(frame):
    labels = frame[["firm", "kind"]]
    wanted = tf.quantile_regression(frame.x, frame.y, absorb=labels)
    lists = labels.to_dict("list")
    others = pl.DataFrame(lists), pl.DataFrame(lists).to_arrow(), labels.astype("category")
    for absorb in (lists, list(lists.values()), labels.to_numpy(), *others):
        fit = tf.quantile_regression(frame.x, frame.y, absorb=absorb)
        assert np.array_equal(
            fit.predict(frame.x, absorb=absorb), wanted.predict(frame.x, absorb=labels)
        )


def test_errors(frame):
    x, y, firm = frame.x, frame.y, frame.firm
    for options, message in [
        ({"absorb": firm[:5]}, "absorb has 5 rows"),
        ({"absorb": firm.where(firm.index != 7)}, "absorb contains NaN.*row 7"),
        ({"absorb": firm[::-1]}, "different indexes"),
        ({"absorb": firm, "weights": np.zeros(800)}, "all zero"),
        ({"absorb": firm, "weights": -np.ones(800)}, "negative.*row 0"),
        ({"absorb": firm, "method": "br"}, "method='br' cannot be combined with absorb"),
        ({"absorb": firm, "start": [1.0]}, "start cannot"),
        ({"absorb": firm, "noncrossing": True}, "noncrossing cannot"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.quantile_regression(x, y, **options)
    with pytest.raises(ValueError, match="infinity at row 9"):
        tf.quantile_regression(x.where(x.index != 9, np.inf), y, absorb=firm)
    values = x.to_numpy(copy=True)
    fit = tf.quantile_regression(values, y, absorb=frame[["firm", "kind"]])
    for absorb, message in [
        (None, "needs absorb"),
        ([["f1"], ["z"]], "label 'z' at row 0"),
        (frame[["kind", "firm"]][:1], "'kind' where the fit has 'firm'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.predict([1.0], absorb=absorb)
    values[0] += 1
    with pytest.raises(ValueError, match="changed"):
        fit.summary()


@pytest.mark.parametrize("se", ["nid", "iid", "ker", "boot"])
def test_errors_agree_with_dummies_in_long_groups(se):
    rng = np.random.default_rng(3)
    codes, X = rng.integers(0, 8, 6000), rng.normal(size=(6000, 2))
    y = X[:, 0] + codes + rng.normal(size=6000)
    options = {"seed": 1, "draws": 20} if se == "boot" else {}
    summary = tf.quantile_regression(X, y, 0.4, absorb=codes).summary(se, **options)
    dense = tf.quantile_regression(np.c_[X, dummies(codes).toarray()], y, 0.4, fit_intercept=False)
    wanted = dense.summary(se, **options).std_err[:2]
    np.testing.assert_allclose(summary.std_err, wanted, rtol=1e-8 if options else 0.12)


@pytest.mark.parametrize(("length", "tau"), [(2, 0.5), (5, 0.25), (10, 0.5)])
def test_errors_match_the_spread_in_short_panels(length, tau):
    rng, codes, found = np.random.default_rng(4), np.arange(1000) // length, []
    for _ in range(400):
        effects = rng.normal(size=1000)[codes]
        X = rng.normal(size=(1000, 3)) + effects[:, None]
        fit = tf.quantile_regression(X, effects + rng.normal(size=1000), tau, absorb=codes)
        found.append([fit.coef, fit.summary().std_err, fit.summary(cluster=codes).std_err])
    coef, *errors = np.moveaxis(found, 1, 0)
    # In short groups the errors are on the large side.
    np.testing.assert_allclose(np.mean(errors, axis=(1, 2)) / coef.std(), 1.1, atol=0.15)


def test_summaries_of_grids_and_clusters(frame):
    fit = tf.rq("y ~ x + kind | firm", frame, [0.3, 0.6])
    for summary in fit.summary("nid"), fit.summary(cluster=["firm", "year"]):
        assert (summary.std_err > 0).all()
        assert "kind[T.b]" in str(pickle.loads(pickle.dumps(summary)))
    np.testing.assert_array_equal(fit.summary("nid").std_err, fit.summary().std_err)
    assert "bias" not in str(fit.summary())
    printed = " ".join(str(tf.rq("y ~ x | firm", frame, 0.9).summary()).split())
    for words in ("bias the slopes", "under 1/T", "location_scale_quantile_regression"):
        assert words in printed
    summary = fit.summary()
    np.testing.assert_allclose(summary.wald_test("x = 0").p_value, summary.p_value[:, 0], atol=1e-9)
    assert 0 < summary.equal_slopes_test().p_value < 1
    assert fit.plot().size >= 2
    boot = fit.bootstrap(3, "pairs", "firm", seed=5)
    weights = boot.multipliers(2)[np.searchsorted(boot.clusters, frame.firm)]
    refit = tf.rq("y ~ x + kind | firm", frame, [0.3, 0.6], weights=weights)
    np.testing.assert_allclose(boot.draws[2], refit.coef, rtol=1e-10)
    for call in (
        lambda: fit.summary("rank"),
        lambda: fit.bootstrap(kind="wild"),
        lambda: fit.plot_curves("x"),
    ):
        with pytest.raises(ValueError, match=r"not offered .* fixed effects"):
            call()


@pytest.mark.parametrize("digits", [9, 10, 11])
def test_a_rounded_total_beside_its_parts(digits):
    rng = np.random.default_rng(0)
    parts, labels = rng.lognormal(size=(5000, 3)), np.arange(5000) % 20
    y = parts.sum(axis=1) * (1 + 0.3 * rng.normal(size=5000))
    with warnings.catch_warnings(action="ignore", category=tf.CollinearityWarning):
        fit = tf.quantile_regression(
            np.c_[parts, parts.sum(axis=1).round(digits)], y, absorb=labels
        )
    fewer = tf.quantile_regression(parts, y, absorb=labels)
    assert not fit.aliased[:3].any()
    assert 0.99 * fewer.loss < fit.loss <= fewer.loss * (1 + 1e-12)


@pytest.mark.parametrize("sizes", [[60], [1500], [30, 20, 40]])
@pytest.mark.parametrize("tau", [0.5, 0.9, 0.995])
@pytest.mark.parametrize("kind", ["plain", "whole", "uneven"])
def test_fits_that_leave_decided_rows_behind_are_proved(sizes, tau, kind):
    X, sets, y = panel(15_000, sizes, seed=len(kind))
    rng, weights = np.random.default_rng(0), None
    if kind == "whole":
        X, y = X.round(), y.round()
    if kind == "uneven":
        y, weights = y * rng.lognormal(size=sizes[0])[sets[0]], rng.lognormal(0, 2, len(y))
    fit = quietly(X, y, tau, absorb=sets, weights=weights)
    assert_proved(fit, X, sets, y, weights)
