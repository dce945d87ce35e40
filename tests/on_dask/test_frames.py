"""A Dask frame gives the results of its computed rows, whatever operations made it."""

from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import taufit as tf
from on_dask.chains import assert_as_computed, check_chain, table
from on_dask.support import assert_same_fit, cut_frame
from support import survey


@pytest.mark.parametrize("seed", [0, 2, 7, 11, 13, 60])
def test_chains_of_ordinary_operations(seed, tmp_path):
    with dask.config.set(scheduler="threads"):
        check_chain(np.random.default_rng(seed), tmp_path)


def test_a_chain_on_a_cluster(on_cluster, tmp_path):
    check_chain(np.random.default_rng(13), tmp_path)


@pytest.mark.parametrize(
    "operation",
    [
        lambda data: data.set_index("year"),
        lambda data: data.repartition(partition_size="20kB"),
        lambda data: data.shuffle("firm", shuffle_method="disk", npartitions=2),
    ],
)
def test_partitions_that_depend_on_the_columns_or_on_the_run(operation, tmp_path):
    rng = np.random.default_rng(0)
    for year, part in table(rng).assign(**{f"w{j}": 0.5 for j in range(12)}).groupby("year"):
        part.to_parquet(tmp_path / f"{year}.parquet", index=False)
    data = operation(dd.read_parquet(tmp_path))
    with dask.config.set(scheduler="threads"):
        assert_as_computed(rng, data, data.compute())


def test_only_the_columns_in_use_are_read():
    frame, asked = survey(2000), set()

    def read(rows, columns=None):
        asked.update(columns or frame.columns)
        return frame.iloc[rows][columns or frame.columns]

    data = dd.from_map(read, [slice(900), slice(900, None)], meta=frame[:0])
    data = data[data.k > 0].sort_values("z")
    tf.quantile_regression(data[["x"]], data.y)
    assert asked == {"x", "y", "z", "k"}


def test_columns_are_found_by_name(tmp_path):
    frame = survey(2000)
    X = frame[["x", "z"]]
    X[:1000].to_csv(tmp_path / "0.csv", index=False)
    X[["z", "x"]][1000:].to_csv(tmp_path / "1.csv", index=False)
    lazy, y = dd.read_csv(tmp_path / "*.csv"), frame.y.to_numpy()
    fit, expected = tf.quantile_regression(lazy, y), tf.quantile_regression(X, y)
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(lazy).compute(), expected.predict(X))
    assert_allclose(fit.residuals.compute(), expected.residuals, atol=1e-12)
    model = tf.QuantileRegressor().fit(lazy, y)
    assert model.score(lazy, y) == pytest.approx(model.score(X, y))
    parts = [X[:1000], X[1000:].rename(columns={"z": "other"})]
    renamed = dd.from_delayed(list(map(dask.delayed, parts)), X[:0], verify_meta=False)
    with pytest.raises(ValueError, match=r"in partition 1, X has the columns \['x', 'other'\]"):
        tf.quantile_regression(renamed, y)


def test_every_labelled_argument_has_its_index_checked():
    frame = survey(2000)
    data, y, backwards = cut_frame(frame), frame.y.to_numpy(), frame[::-1]
    fit, model = tf.quantile_regression(data[["x"]], y), tf.QuantileRegressor().fit(data[["x"]], y)
    for other in (backwards, cut_frame(backwards)):
        for call in [
            partial(tf.quantile_regression, data[["x"]], y, weights=other.w),
            partial(fit.summary, "ker", other.firm),
            partial(fit.summary, "ker", [frame.k.to_numpy(), other.firm]),
            partial(tf.isotonic_curve, data.x, y, weights=other.w),
            partial(model.score, data[["x"]], other.y),
        ]:
            with pytest.raises(ValueError, match="have different indexes"):
                call()
