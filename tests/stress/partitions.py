"""Dask inputs, cut at random. Their fits keep no dual, so each is compared with one in memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from on_dask.chains import check_chain
from oracles.linear import check_loss, loss_tolerance
from stress import data
from stress.data import pick
from support import assert_certified


def _cut(rng, *arrays):
    """Cut the arrays at the same places. Some partitions are empty, at either end or between."""
    n = len(arrays[0])
    ends = np.clip(rng.integers(-1 - n // 8, n + 2 + n // 8, rng.integers(5)), 0, n)
    rows = tuple(np.diff([0, *np.sort([*ends, *ends[: rng.integers(2)]]), n]).tolist())
    return [a if a is None else da.from_array(a, (rows, *a.shape[1:]), name=False) for a in arrays]


def _regression(rng):
    case = data.case(rng)
    X, y, w = _cut(rng, case.X, case.y, case.weights)
    fit = tf.quantile_regression(X, y, case.tau, weights=w, fit_intercept=False)
    options = {"weights": case.weights, "fit_intercept": False, "threads": 1}
    local = tf.quantile_regression(case.X, case.y, case.tau, **options)
    assert_certified(case, local)
    assert_array_equal(fit.aliased, local.aliased)
    ours, best = (check_loss(case.X, case.y, f.coef, case.tau, case.weights) for f in (fit, local))
    tolerance = 2 * loss_tolerance(case, local.coef) + 1e-15 * best
    assert max(abs(ours - best), abs(fit.loss - best)) <= tolerance


def _curve(rng):
    X, y, w = data.regression(rng, widest=1)
    x, y, increasing = X[:, 0] * data.unit(rng), y * data.unit(rng), pick(rng, True, False)
    *parts, weights = _cut(rng, x, y, w)
    curve = tf.isotonic_curve(*parts, weights=weights, increasing=increasing)
    local = tf.isotonic_curve(x, y, weights=w, increasing=increasing)
    assert_allclose(curve(x), local(x), rtol=0, atol=1e-12 * abs(y).max())


def _frame(rng):
    with TemporaryDirectory() as folder:
        check_chain(rng, Path(folder))


def partitioned(rng):
    # With little transfer allowed, small problems take the passes that large ones do.
    transfer = pick(rng, {}, {"taufit.transfer": "256 KiB"}, {"taufit.transfer": "16 KiB"})
    with dask.config.set(transfer, scheduler=pick(rng, "sync", "sync", "threads")):
        # A chain of operations on a frame takes as long as dozens of the others.
        pick(rng, *[_regression] * 37, *[_curve] * 12, _frame)(rng)
