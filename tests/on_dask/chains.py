"""Random chains of ordinary operations on a Dask frame, and a check of everything fitted to one."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf

COLUMNS = ["a", "b"]


def table(rng, n=1200):
    """Return rows with a unique ``id``, a sorted ``year``, ties in ``firm``, and unused columns."""
    a, b = rng.normal(size=(2, n))
    frame = pd.DataFrame({"a": a, "b": b, "y": a + 5 * b + rng.normal(size=n)})
    frame = frame.assign(w=rng.uniform(0.5, 2, n), id=rng.permutation(n), key=rng.random(n))
    frame = frame.assign(year=np.arange(n) * 6 // n, firm=rng.integers(40, size=n))
    return frame.assign(**{f"unused{j}": 0.5 for j in range(rng.choice([0, 12]))})


def _pick(rng, *options):
    return options[rng.integers(len(options))]


def _column(rng, data):
    """Return a column to order by: sorted already, with ties, or without."""
    return _pick(rng, *(name for name in ("year", "firm", "key", "id") if name in data.columns))


def _filter(rng, data, _):
    return data[_pick(rng, data.a > -1, data.firm != 3, data.id % 5 > 0, data.w < data.w.max())]


def _sort(rng, data, _):
    return data.sort_values(_column(rng, data), ascending=_pick(rng, True, False))


def _set_index(rng, data, _):
    method = _pick(rng, None, None, "disk")
    return data.assign(at=data[_column(rng, data)]).set_index("at", shuffle_method=method)


def _assign(rng, data, _):
    return data.assign(b=_pick(rng, data.b + data.a / 2, data.b - data.b.mean().round(3)))


def _merge(rng, data, _):
    name = f"size{len(data.columns)}"
    firms = pd.DataFrame({"firm": np.arange(38), name: rng.random(38)})
    firms = dd.from_pandas(firms, npartitions=_pick(rng, 1, 3))
    merged = data.merge(firms, on="firm", broadcast=_pick(rng, None, False))
    return merged.assign(y=merged.y + merged[name])


def _concat(rng, data, _):
    more = table(rng, 300).assign(id=lambda own: own.id + 10_000 * rng.integers(1, 10**9))
    more = more.reindex(columns=data.columns[::-1], fill_value=0.5)
    return dd.concat([data, dd.from_pandas(more, npartitions=2)], ignore_unknown_divisions=True)


def _repartition(rng, data, _):
    if rng.random() < 0.3:
        return data.repartition(partition_size="40kB")
    return data.repartition(npartitions=_pick(rng, 1, 2, 5, 9))


def _reset_index(_, data, __):
    return data.reset_index(drop=True)


def _csv(_, data, folder):
    data.to_csv(folder / "*.csv", index=False)
    return dd.read_csv(folder / "*.csv", dtype=data.dtypes.to_dict())


def _parquet(rng, data, folder):
    data.to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


STEPS = [_filter, _sort, _set_index, _assign, _merge, _concat, _repartition, _reset_index]


def chain(rng, folder):
    """Return a frame after a few steps, and their names."""
    data = dd.from_pandas(table(rng), npartitions=_pick(rng, 1, 3, 6))
    steps = [_pick(rng, _parquet, _parquet, _csv, _assign)]
    steps += [_pick(rng, *STEPS, *STEPS, _csv, _parquet) for _ in range(rng.integers(1, 5))]
    for place, step in enumerate(steps):
        data = step(rng, data, folder / str(place))
    return data, [step.__name__ for step in steps]


def assert_as_computed(rng, data, frame):
    """Check a Dask frame against its rows in memory, which a shuffle may put in another order."""
    tau, weighted = _pick(rng, 0.4, [0.7, 0.3]), rng.random() < 0.5
    fit, expected = (
        tf.quantile_regression(own[COLUMNS], own.y, tau, weights=own.w if weighted else None)
        for own in (data, frame)
    )
    assert fit.rows == len(frame)
    assert_allclose(fit.coef, expected.coef, rtol=1e-9)
    assert_allclose(fit.loss, expected.loss, rtol=1e-10)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.InferenceWarning)
        for ours, theirs in [(None, None), (data.firm, frame.firm)]:
            summary, right = fit.summary("ker", ours), expected.summary("ker", theirs)
            assert summary.clusters == right.clusters
            assert_allclose(summary.std_err, right.std_err, rtol=1e-7)

    predicted = np.sort(fit.predict(data[COLUMNS]).compute(), axis=0)
    assert_allclose(predicted, np.sort(expected.predict(frame[COLUMNS]), axis=0), atol=1e-8)

    lazy, right = fit.residuals, expected.residuals.T
    assert lazy.npartitions == data.y.npartitions
    residuals = lazy.compute()
    assert_allclose(np.sort(residuals, axis=0), np.sort(right, axis=0), atol=1e-8)
    assert_array_equal((residuals == 0).sum(), (right == 0).sum(axis=0))
    # Each residual is beside its own row.
    rows = data.assign(residual=lazy if np.ndim(tau) == 0 else lazy[tau[0]]).compute()
    coef = np.atleast_2d(expected.coef)[0]
    assert len(rows) == len(frame)
    assert_allclose(rows.residual, rows.y - coef[0] - rows[COLUMNS] @ coef[1:], atol=1e-8)

    curve, right = (tf.isotonic_curve(own.b, own.y, weights=own.w) for own in (data, frame))
    assert_allclose(np.sort(curve(data.b).compute()), np.sort(right(frame.b)), atol=1e-9)


def check_chain(rng, folder):
    """Check a random chain, whose files go in ``folder``."""
    data, steps = chain(rng, folder)
    try:
        assert_as_computed(rng, data, data.compute())
    except Exception as error:
        error.add_note(f"after {steps}")
        raise
