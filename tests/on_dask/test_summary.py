"""Standard errors on Dask are those in memory."""

import pickle
import warnings
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from on_dask.support import cut_frame
from support import survey


@pytest.fixture(scope="module")
def panel():
    frame = survey(30_000)
    rows = np.arange(len(frame))
    return frame.assign(
        a=frame.k == 1,
        b=frame.k == 2,
        rare=rows % 1000 == 1,
        count=rows % 4,
        person=[f"p{row % 7001}" for row in rows],
    )


def _summaries(frame, options, weights):
    for data in (cut_frame(frame), frame):
        own = options | ({"cluster": data[options["cluster"]]} if "cluster" in options else {})
        X = data[["x", "z", "a", "b", "rare"]]
        fit = tf.quantile_regression(X, data.y, [0.25, 0.6], weights=weights and data[weights])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tf.InferenceWarning)
            yield fit.summary(**own)


def assert_same_summary(summary, expected):
    assert_allclose(summary.std_err, expected.std_err, rtol=1e-8)
    assert_allclose(summary.joint_cov, expected.joint_cov, rtol=1e-7, atol=1e-12)
    for name in ("description", "notes", "rows", "df"):
        assert getattr(summary, name) == getattr(expected, name)


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, None),
        ({"weight_type": "frequency"}, "count"),
        ({"se": "nid"}, "w"),
        ({"se": "ker"}, None),
        ({"se": "ker", "bandwidth": "bofinger"}, "w"),
        ({"se": "ker", "weight_type": "frequency"}, "count"),
        ({"cluster": "firm"}, "w"),
        ({"cluster": "person"}, None),
    ],
)
def test_standard_errors_are_those_in_memory(panel, options, weights):
    assert_same_summary(*_summaries(panel, options, weights))


def test_two_way_clusters_on_a_cluster(panel, on_cluster):
    assert_same_summary(*_summaries(panel, {"se": "ker", "cluster": ["firm", "person"]}, "count"))


def test_two_way_clusters_by_default(panel):
    assert_same_summary(*_summaries(panel, {"cluster": ["firm", "person"]}, None))


def test_a_heap_too_large_to_bring_back_is_sampled():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=400_000)
    frame = pd.DataFrame({"x": x, "y": x + rng.poisson(3, len(x))})
    data = dd.from_pandas(frame, npartitions=4)
    with dask.config.set({"taufit.transfer": "2 MiB"}):
        summary = tf.quantile_regression(data.x, data.y).summary()
    assert_allclose(summary.std_err, tf.quantile_regression(x, frame.y).summary().std_err, 0.1)


def test_what_needs_the_rows_in_order_is_refused(panel):
    data = cut_frame(panel)
    for options in ({"se": "hac"}, {"strata": data.firm}):
        with pytest.raises(tf.NotOfferedError, match="in memory"):
            tf.quantile_regression(data.x, data.y).summary(**options)


def test_a_fit_is_saved_without_its_rows(panel):
    data, expected = cut_frame(panel), tf.quantile_regression(panel.x, panel.y, weights=panel.w)
    fit = tf.quantile_regression(data.x, data.y, weights=data.w)
    assert_allclose([fit.r1, fit.aic, fit.bic], [expected.r1, expected.aic, expected.bic], 1e-10)
    summary = fit.summary(cluster=panel.firm)
    assert_array_equal(pickle.loads(saved := pickle.dumps(summary)).std_err, summary.std_err)
    assert len(saved) < 10_000
    assert b"dask" not in pickle.dumps(fit)
    for copy in (pickle.loads(pickle.dumps(fit)), tf.QuantileFit.from_json(fit.to_json())):
        assert copy.r1 == fit.r1
        assert_array_equal(copy.predict(panel.x), fit.predict(panel.x))


_DAYS = pd.Series(pd.date_range("1969-12-12", periods=40, freq="D"))
_MOMENTS = _DAYS + pd.Timedelta("250ms")
_NUMBERS = pd.Series(np.arange(40) - 20)
_HALVES = _NUMBERS / 2


@pytest.mark.parametrize(
    "forms",
    [
        [_DAYS.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")],
        [_DAYS, _DAYS.dt.date, _DAYS.astype(object), _DAYS.astype("date32[pyarrow]")],
        [_MOMENTS.dt.as_unit("ms"), _MOMENTS.dt.as_unit("ns"), _MOMENTS.astype("category")],
        [_DAYS.dt.tz_localize("UTC").dt.tz_convert(zone) for zone in ("UTC", "Asia/Tokyo")],
        [(_MOMENTS - _DAYS[9]).astype(kind) for kind in ("m8[ms]", "m8[ns]", object)],
        [_NUMBERS.astype(kind) for kind in ("int8", "Int64", "float32", object, "category")],
        [_HALVES, _HALVES.map(Decimal), _HALVES.map(lambda v: v if v % 1 else Decimal(int(v)))],
        [(2.0**63 + 2048 * (_NUMBERS + 20)).astype(kind) for kind in ("uint64", float, object)],
        [_NUMBERS.astype(str).astype(kind) for kind in (object, "string[pyarrow]", "category")],
    ],
)
def test_a_label_is_one_cluster_however_each_partition_holds_it(forms):
    frame = survey(2000)
    parts = [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), len(forms))]
    parts = [
        own.assign(firm=form.take(own.firm).set_axis(own.index))
        for own, form in zip(parts, forms, strict=True)
    ]
    with dask.config.set({"dataframe.convert-string": False}):
        data = dd.from_delayed(list(map(dask.delayed, parts)), parts[0][:0], verify_meta=False)
    summary = tf.quantile_regression(data.x, data.y).summary("ker", data.firm)
    assert_same_summary(
        summary, tf.quantile_regression(frame.x, frame.y).summary("ker", frame.firm)
    )


def test_labels_of_two_kinds_are_refused():
    frame = survey(2000)
    parts = [frame[:1000], frame[1000:].astype({"firm": str})]
    data = dd.from_delayed(list(map(dask.delayed, parts)), frame[:0], verify_meta=False)
    with pytest.raises(TypeError, match="cluster holds numbers in one partition and text in"):
        tf.quantile_regression(data.x, data.y).summary("ker", data.firm)


def test_the_index_can_be_the_cluster():
    frame = survey(2000)
    data = dd.from_pandas(frame, npartitions=3).set_index("firm")
    summary = tf.quantile_regression(data.x, data.y).summary("ker", data.index)
    assert_same_summary(
        summary, tf.quantile_regression(frame.x, frame.y).summary("ker", frame.firm)
    )
