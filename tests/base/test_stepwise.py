"""Linear algebra in steps, against NumPy's single calls. The steps are made small for this."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taufit as tf
from support import noisy_plane
from taufit._base import stepwise


def shorten_steps(monkeypatch):
    for name, value in (("_STEP", 1e5), ("_SHORT_SIDE", 4), ("_PANEL", 5)):
        monkeypatch.setattr(stepwise, name, value)


@pytest.fixture
def rng(monkeypatch):
    shorten_steps(monkeypatch)
    return np.random.default_rng(0)


@pytest.mark.parametrize("sides", [(901, 20, 30), (20, 901, 30), (20, 30, 901), (99, 99, 99)])
def test_product(sides, rng):
    left, right = rng.normal(size=sides[:2]), rng.normal(size=sides[1:])
    assert_allclose(stepwise.product(left, right), left @ right, atol=1e-11)


def test_covariance(rng):
    root = rng.normal(size=(101, 90))
    assert_allclose(stepwise.covariance_of(root, np.empty((101, 101))), root @ root.T, atol=1e-11)


def test_triangle(rng):
    matrix = rng.normal(size=(3001, 9))
    assert_allclose(abs(stepwise.triangle_of(matrix)), abs(np.linalg.qr(matrix, mode="r")))


@pytest.mark.parametrize("root_of", [stepwise.root_of, stepwise.eigen_root])
@pytest.mark.parametrize("rank", [0, 7, 59, 60])
def test_a_root_has_the_rank_of_its_matrix(rank, root_of, rng):
    factor = rng.normal(size=(60, rank))
    root = root_of(factor @ factor.T)
    assert_allclose(root @ root.T, factor @ factor.T, atol=1e-11)
    assert np.count_nonzero(root.any(axis=0)) == rank


@pytest.mark.parametrize("smallest", [1, 1e-4, 1e-8])
@pytest.mark.parametrize("rank", [3, 59, 60])
def test_whitening_finds_the_rank_and_the_distance(rank, smallest, rng):
    left, right = (np.linalg.qr(rng.normal(size=(side, rank)))[0] for side in (60, 80))
    root, scores = left * np.geomspace(1, smallest, rank) @ right.T, rng.normal(size=rank)
    found = stepwise.whitened(root @ right @ scores, root, 1e-13)
    assert len(found) == rank
    assert found @ found == pytest.approx(scores @ scores, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": np.arange(2000) // 4},
        {"cluster": [np.arange(2000) // 8, np.arange(2000) % 199]},
        {"se": "boot", "draws": 60, "seed": 0},
    ],
)
def test_wald_tests_do_not_depend_on_the_steps(options, monkeypatch):
    fit = tf.quantile_regression(*noisy_plane(2000, 5), [0.2, 0.4, 0.6, 0.8])

    def statistics():
        summary = fit.summary(**options)
        tests = summary.equal_slopes_test(), summary.wald_test(np.eye(6)[1:], 1, joint=True)
        return [test.statistic for test in tests]

    expected = statistics()
    shorten_steps(monkeypatch)
    assert_allclose(statistics(), expected, rtol=1e-8)
