"""`rq(..., by=)` against a loop of single fits."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds

import taufit as tf

TAUS = [0.8, 0.2, 0.5]
KEYS = ["site", "hour"]


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 900
    frame = pd.DataFrame(
        {
            "site": rng.choice(["a", "b", "c"], n),
            "hour": rng.choice([7, 19], n),
            "day": rng.choice(["mon", "sat", "sun"], n),
            "x": rng.normal(size=n),
            "z": rng.random(n),
            "w": rng.exponential(size=n),
        },
        index=rng.permutation(n),
    )
    frame["y"] = frame.x * frame.hour / 10 + frame.z + rng.normal(size=n)
    frame.loc[frame.index[::50], "x"] = np.nan
    frame.loc[(frame.site == "b") & (frame.day == "mon"), "day"] = "sun"
    return frame


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ x * day", {"weights": "w"}),
        ("y ~ x + z", {"l1": 0.05, "weights": "w"}),
        ("y ~ x + z", {"bounds": Bounds(0, 0.9)}),
        ("y ~ x + z - 1", {"constraints": ["x + z = 1", "z >= 0"]}),
        ("y ~ scale(x) + ns(z, df=3)", {}),
        ("y ~ lag(y) + I(x - x.mean())", {}),
        ("y ~ x | day", {}),
        ("y ~ s(z)", {}),
        ("y ~ x + z", {"noncrossing": True}),
        ("y ~ x + z", {"l1": 0.05, "penalty": "scad"}),
    ],
)
def test_each_group_gets_the_fit_that_it_gets_alone(data, formula, options):
    fits = tf.rq(formula, data, TAUS, by=KEYS, **options)
    predicted = pd.DataFrame(fits.predict(data), data.index)
    reopened = tf.from_json(fits.to_json())
    assert list(fits) == list(data.groupby(KEYS).groups)
    for place, (key, rows) in enumerate(data.groupby(KEYS)):
        alone = tf.rq(formula, rows, TAUS, **options)
        for own in (fits[key], reopened[key]):
            assert own.names == alone.names
            assert (own.rows, own.incomplete_rows) == (alone.rows, alone.incomplete_rows)
            assert_allclose(own.coef, alone.coef, atol=1e-9)
            assert_allclose(own.loss, alone.loss)
        assert type(fits[key]) is type(alone)
        assert_array_equal(fits[key].kept, alone.kept)
        columns = [fits.names.index(name) for name in alone.names]
        assert_allclose(fits.coef[place][:, columns], alone.coef, atol=1e-9)
        assert_allclose(predicted.loc[rows.index], alone.predict(rows), atol=1e-9)
    assert_array_equal(reopened.predict(data), predicted)
    assert_array_equal(pickle.loads(pickle.dumps(fits)).predict(data), predicted)


@pytest.mark.parametrize("options", [{}, {"se": "ker", "level": 0.8}, {"cluster": "block"}])
def test_the_tidy_frame_has_each_groups_errors(data, options):
    data = data.assign(block=np.arange(len(data)) % 45)
    fits = tf.rq("y ~ x + day", data, TAUS, by=KEYS)
    frame = fits.to_frame(**options)
    assert frame.columns[:5].tolist() == [*KEYS, "tau", "term", "coef"]
    for key, rows in data.groupby(KEYS):
        alone = tf.rq("y ~ x + day", rows, TAUS).summary(**options).to_frame()
        own = frame[(frame.site == key[0]) & (frame.hour == key[1])]
        pd.testing.assert_frame_equal(own[alone.columns].reset_index(drop=True), alone)
    assert list(fits.summary(**options)) == list(fits)


def test_json_keeps_the_errors_and_a_penalty_has_none(data):
    fits = tf.rq("y ~ x", data, by="site")
    pd.testing.assert_frame_equal(tf.from_json(fits.to_json()).to_frame(), fits.to_frame())
    assert tf.rq("y ~ x", data, by="site", l1=0.1).to_frame().std_err.isna().all()
    assert "std_err" not in fits.to_frame(errors=False)
    with pytest.raises(ValueError, match="se must be"):
        fits.to_frame(se="nope")


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ scale(x) + z"])
def test_a_bad_group_fails_alone(data, formula):
    bad = pd.DataFrame({"site": list("ddeeeeffffgggg"), "x": np.arange(14.0), "y": 1.0, "w": 1.0})
    bad["z"] = np.sin(bad.x)
    bad.loc[3, "z"], bad.loc[6:9, "y"], bad.loc[11, "w"] = np.inf, np.nan, -1
    frame = pd.concat([bad, data], ignore_index=True)
    with pytest.warns(tf.FailedFitWarning, match="4 of 7 groups"):
        fits = tf.rq(formula, frame, by="site", weights="w")
    reasons = ["too few rows", "infinity at row 1", "no complete rows", "negative value"]
    assert all(part in fits.failures[key] for key, part in zip("defg", reasons, strict=True))
    assert_allclose(fits.coef[:3], tf.rq(formula, data, by="site", weights="w").coef)
    assert np.isnan(fits.coef[3:]).all()
    assert np.isnan(fits.predict(bad)).all()
    assert [key for key, _ in fits.items()] == ["a", "b", "c"]
    assert set(fits.to_frame().query("status != 'ok'").site) == set("defg")
    assert tf.from_json(fits.to_json()).failures == fits.failures
    with pytest.raises(ValueError, match="'d' could not be fitted: too few rows"):
        fits["d"]


def test_a_factor_that_is_constant_in_a_group_has_no_column_there(data):
    frame = data.assign(day=data.day.where(data.site != "c", "sat"))
    fits, rows = tf.rq("y ~ x + day", frame, by="site"), frame[frame.site == "c"]
    assert_allclose(fits["c"].coef, tf.rq("y ~ x", rows).coef)
    new = {
        "site": ["a", "c", "c", "new", None],
        "x": 0.0,
        "day": ["mon", "sat", "mon", "mon", "mon"],
    }
    assert np.isnan(fits.predict(new, unseen="nan")).tolist() == [False, False, True, True, True]
    with pytest.raises(ValueError, match="by has the label 'new' at row 3"):
        fits.predict(new)
    with pytest.raises(ValueError, match=r"rows of group 'c', day has the level 'mon' at row 1"):
        fits.predict(pd.DataFrame(new)[:3])


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.astype({"site": "category", "hour": "float32"}).iloc[::-1],
    ],
)
def test_any_frame_gives_the_same_fits(data, form):
    fits, other = (tf.rq("y ~ x + day", one, by=KEYS) for one in (data, form(data)))
    assert_allclose(other.coef, fits.coef, atol=1e-12)
    assert_allclose(np.sort(fits.predict(form(data))), np.sort(other.predict(data)), atol=1e-12)
    assert_allclose(other["b", 7].coef, fits[("b", 7.0)].coef)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_are_keys(data, zone):
    days = pd.Timestamp("2024-03-01", tz=zone) + pd.to_timedelta(data.hour, "D")
    fits = tf.from_json(tf.rq("y ~ x", data.assign(t=days), by="t").to_json())
    assert_allclose(fits[days.max()].coef, tf.rq("y ~ x", data[data.hour == 19]).coef)
    assert all(key in fits for key in fits)
    assert_allclose(
        fits.predict(data.assign(t=days)), tf.rq("y ~ x", data, by="hour").predict(data)
    )


def test_keys_weights_and_variables_may_be_outside_the_frame(data):
    outside, frame = data.z.to_numpy(), data[["y", "x"]]
    context = {"outside": outside}
    fits = tf.rq("y ~ x + scale(outside)", frame, by=data.site, weights=data.w, context=context)
    inside = tf.rq("y ~ x + scale(z)", data, by="site", weights="w")
    assert_allclose(fits.coef, inside.coef)
    assert_allclose(fits.predict(frame.assign(outside=outside), by=data.site), inside.predict(data))
    with pytest.raises(ValueError, match="predict needs by"):
        fits.predict(frame)
    with pytest.raises(ValueError, match="different indexes"):
        tf.rq("y ~ x", frame, by=data.site.sort_index())


def test_a_dot_leaves_out_the_keys_and_rows_without_one_are_incomplete(data):
    frame = data[["y", "z", "site"]].assign(site=data.site.where(data.site != "a"))
    fits = tf.rq("y ~ .", frame, by="site")
    assert (fits.names, list(fits)) == (["Intercept", "z"], ["b", "c"])
    assert fits.incomplete_rows == (data.site == "a").sum()
    assert "a" not in fits
    with pytest.raises(KeyError):
        fits["b", 1]


def test_collinear_groups_give_one_warning(data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fits = tf.rq("y ~ x + z", data.assign(z=data.z * (data.site == "a")), by="site")
    assert [one.category for one in caught] == [tf.CollinearityWarning]
    assert fits.aliased[:, 2].tolist() == [False, True, True]


def test_mistakes_that_all_groups_share_are_errors(data):
    with pytest.raises(ValueError, match="no column 'sites'"):
        tf.rq("y ~ x", data, by="sites")
    with pytest.raises(ValueError, match=r"no group could be fitted.*l1 must be"):
        tf.rq("y ~ x", data, by="site", l1=[1, 2, 3])
    with pytest.raises(TypeError, match="by applies only to a formula"):
        tf.quantile_regression(data.z, data.y, by=data.site)
    state = json.loads(tf.rq("y ~ x", data, by="site").to_json())
    state["families"][0]["groups"][0] = 9
    with pytest.raises(ValueError, match="damaged"):
        tf.from_json(json.dumps(state))
