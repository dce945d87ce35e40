"""The quantile process against its own certificate, single fits, and R."""

import csv
import pickle
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from hard_cases import CASES, Case
from oracles.linear import check_loss, loss_tolerance, optimal_loss
from oracles.process import assert_optimal, some_pieces
from stress import problems
from support import ROOT, noisy_plane, with_ones

pytestmark = pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")


def middles(process):
    return (process.tau[:-1] + process.tau[1:]) / 2


def assert_matches_single_fits(process, case, count):
    pieces = some_pieces(process, count)
    levels = middles(process)[pieces]
    fits = tf.quantile_regression(case.X, case.y, levels, weights=case.weights, fit_intercept=False)
    assert_array_equal(process.aliased, fits.aliased)
    assert_array_equal(process.coef_at(levels), process.coef[pieces])
    difference = np.abs((process.coef[pieces] - fits.coef) @ case.X.T)
    assert np.all(difference <= 1e-12 * (np.abs(fits.coef) @ np.abs(case.X).T).max())


def process_of(case, **options):
    return tf.quantile_process(case.X, case.y, weights=case.weights, fit_intercept=False, **options)


@pytest.mark.parametrize("name", CASES)
def test_every_piece_of_a_hard_case_is_optimal(name):
    case = CASES[name](200, 0)
    process = process_of(case)
    assert_optimal(process, case.X, case.y, case.weights)
    assert_matches_single_fits(process, case, 20)
    coef = process.coef_at(case.tau)
    excess = check_loss(case.X, case.y, coef, case.tau, case.weights) - optimal_loss(case)
    assert abs(excess) <= loss_tolerance(case, coef)


@pytest.mark.parametrize("name", sorted(set(CASES) - {"many_columns", "zipf_categories"}))
def test_hard_cases_in_nested_bands_and_several_ranges(name):
    case = CASES[name](3000, 1)
    process = process_of(case)
    assert_optimal(process, case.X, case.y, case.weights, some_pieces(process, 40))
    assert_matches_single_fits(process, case, 8)


@pytest.mark.large
@pytest.mark.parametrize("name", ["cauchy_noise", "integer_ties", "mostly_zero_y", "wide_weights"])
def test_large_processes(name):
    case = CASES[name](100_000, 2)
    process = process_of(case)
    assert_optimal(process, case.X, case.y, case.weights, some_pieces(process, 20))


@pytest.mark.parametrize("seed", range(40))
def test_small_tied_problems(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 60), rng.integers(1, 5)
    X = rng.integers(-1, 3, (n, p)) * 1.0
    X = with_ones(X) if seed % 4 else X
    w = np.r_[1.0, rng.integers(0, 4, n - 1)] if seed % 3 else None
    case = Case(X, rng.integers(0, 5, n) * 1.0, weights=w)
    process = process_of(case)
    assert_optimal(process, X, case.y, w)
    assert_matches_single_fits(process, case, 50)


@pytest.mark.parametrize("seed", range(10))
def test_breakpoints_are_the_corners_of_the_least_loss_in_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 6, 12).tolist(), rng.integers(0, 6, 12).tolist()
    lines = set()  # the loss of each line through two rows, as offset + slope * tau
    for (x0, y0), (x1, y1) in combinations(zip(x, y, strict=True), 2):
        if x0 != x1:
            r = [v - y0 - Fraction(y1 - y0, x1 - x0) * (u - x0) for u, v in zip(x, y, strict=True)]
            lines.add((-sum(min(e, 0) for e in r), sum(r)))
    crossings = {(a - c) / Fraction(d - b) for (a, b), (c, d) in combinations(lines, 2) if b != d}

    def is_corner(tau):
        losses = sorted(offset + slope * tau for offset, slope in lines)
        return 0 < tau < 1 and losses[0] == losses[1]

    corners = [0, *sorted(map(float, filter(is_corner, crossings))), 1]
    assert_allclose(tf.quantile_process(x, y).tau, corners, rtol=0, atol=1e-14)


@pytest.mark.parametrize("n", [300, 3000])
def test_ties_in_decimal_give_the_breakpoints_of_ties_in_integers(n):
    rng = np.random.default_rng(3)
    X = rng.integers(0, 12, (n, 3))
    y = X.sum(axis=1) + rng.integers(0, 9, n)
    whole, tenths = tf.quantile_process(X, y), tf.quantile_process(X / 10, y / 10)
    assert_allclose(tenths.tau, whole.tau, rtol=0, atol=1e-12)
    assert_allclose(tenths.coef * [10, 1, 1, 1], whole.coef, rtol=0, atol=1e-11)


@pytest.mark.parametrize("model", ["line", "curve"])
def test_engel_matches_r(model):
    engel = tf.datasets.load_engel()
    X = engel.data if model == "line" else np.column_stack([engel.data, np.sqrt(engel.data)])
    with (ROOT / "tests/reference/process.csv").open() as file:
        table = np.array([row[1:] for row in csv.reader(file) if row[0] == model], dtype=float)
    tau, loss, coef = table[:, 0], table[:, 1], table[:, 2 : 3 + X.shape[1]]
    # R also lists the pivots among repeated rows, which leave the coefficients as they were.
    moved = np.r_[True, ~np.isclose(coef[1:], coef[:-1], rtol=1e-9, atol=0).all(axis=1)]
    process = tf.quantile_process(X, engel.target)
    assert_allclose(process.tau, np.r_[tau[moved], 1], rtol=0, atol=1e-9)
    assert_allclose(process.coef, coef[moved], rtol=1e-8)
    assert_allclose(process.loss_at(tau), loss, rtol=1e-9, atol=1e-6)


def test_engel_rank_scores_match_r():
    engel = tf.datasets.load_engel()
    table = np.loadtxt(ROOT / "tests/reference/process_scores.csv", delimiter=",")
    scores = tf.quantile_process(engel.data, engel.target).rank_scores(table[:, 0])
    # Repeated rows can share their total in any way.
    _, group = np.unique(np.column_stack([engel.data, engel.target]), axis=0, return_inverse=True)
    for ours, theirs in zip(scores.T, table[:, 1:], strict=True):
        assert_allclose(np.bincount(group, ours), np.bincount(group, theirs), atol=1e-7)


def test_an_intercept_alone_gives_the_order_statistics_and_the_ranks():
    y = np.random.default_rng(0).permutation(1200) * 1.0
    process = tf.quantile_process(np.empty((1200, 0)), y)
    levels = np.arange(1201) / 1200
    assert_allclose(process.tau, levels, rtol=0, atol=1e-14)
    assert_array_equal(process.coef[:, 0], np.sort(y))
    assert_array_equal(process.coef_at(levels[1:-1])[:, 0], np.sort(y)[:-1])
    assert_allclose(process.rank_scores(), np.clip(y[:, None] + 1 - 1200 * levels, 0, 1), atol=1e-9)


def test_a_weight_is_a_repeated_row():
    X, y = noisy_plane(700, 2)
    w = np.random.default_rng(0).integers(0, 4, 700)
    weighted = tf.quantile_process(X, y, weights=w)
    repeated = tf.quantile_process(X.repeat(w, axis=0), y.repeat(w))
    for name in ("tau", "coef", "loss"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-10, atol=1e-12)
    assert_array_equal(weighted.rank_scores(0.25)[w == 0], 0.75)


@pytest.mark.parametrize("factor", [2.0**-600, 2.0**600])
def test_units_change_nothing(factor):
    X, y = noisy_plane(300, 2)
    plain = tf.quantile_process(X, y)
    scaled = tf.quantile_process(X * factor, y * factor, weights=np.full(300, 1 / factor))
    assert_allclose(scaled.tau, plain.tau, rtol=0, atol=1e-13)
    assert_allclose(scaled.coef / [factor, 1, 1], plain.coef, rtol=1e-13)
    assert_allclose(scaled.loss, plain.loss, atol=1e-10)


@pytest.mark.parametrize("outlier", [-1e14, 1e14])
def test_a_wild_response_spoils_no_other_piece(outlier):
    X, y = noisy_plane(1500, 2)
    y[7] = outlier
    X[7] = 3.0
    process = tf.quantile_process(X, y)
    ends = np.r_[:40, -40:0]
    assert_optimal(process, with_ones(X), y, pieces=ends)


def test_a_group_on_a_tiny_scale_keeps_its_own_pieces():
    small = np.arange(1, 6) * 1e-17
    process = tf.quantile_process([0] * 5 + [1] * 3, [*small, 1, 1, 1])
    assert_allclose(process.tau, np.arange(6) / 5, rtol=0, atol=1e-14)
    assert_allclose(process.coef[:, 0], small, rtol=1e-14)


# Seeds of the stress run's processes. All have rows that lie on a plane but for rounding.
NEAR_TIES = {
    "a row with small terms": [(0, 27689), (0, 85029), (0, 99209), (1, 4879), (1, 60254)],
    "a nearly singular basis": [(0, 48109), (1, 45481), (2, 26308), (2, 27844), (2, 55456)],
    "a flat edge at the level 0": [(2, 20034), (2, 71042), (2, 85486)],
}


@pytest.mark.parametrize("cause", NEAR_TIES)
def test_near_ties(cause):
    for seed in NEAR_TIES[cause]:
        problems.process(np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(30))
def test_tied_rows_with_weights_that_span_twelve_orders(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 40)
    X, y = with_ones(rng.integers(0, 4, (n, 2)) * 1.0), rng.integers(0, 5, n) * 1.0
    case = Case(X, y, weights=10 ** rng.uniform(-6, 6, n))
    assert_optimal(process_of(case), X, y, case.weights)


def test_threads_and_layout_change_no_bit():
    X, y = noisy_plane(5000, 3)
    one = tf.quantile_process(X, y, threads=1)
    three = tf.quantile_process(np.asfortranarray(X), y, threads=3)
    for name in ("tau", "coef", "loss"):
        assert_array_equal(getattr(one, name), getattr(three, name))
    assert_array_equal(one.rank_scores([0.3, 0.5]), three.rank_scores([0.3, 0.5]))


@pytest.fixture(scope="module")
def fitted():
    X, y = noisy_plane(400, 2)
    return tf.quantile_process(X, y), 3 * np.random.default_rng(1).normal(size=(300, 2))


@pytest.mark.parametrize("count", [5, 50])
def test_the_cdf_is_the_share_of_levels_below(fitted, count):
    process, X = fitted
    values = with_ones(X) @ process.coef.T
    grid = np.r_[-np.inf, np.linspace(-9, 9, count), np.inf]
    expected = (values[:, None] <= grid[:, None]) @ np.diff(process.tau)
    cdf = process.cdf(X, grid)
    assert_allclose(cdf, expected, atol=1e-13)
    assert np.all(np.diff(cdf) >= 0)
    assert_array_equal(cdf[:, [0, -1]], [[0, 1]] * len(X))
    assert_allclose(process.cdf(X, grid[2]), expected[:, 2], atol=1e-13)


def test_the_quantile_function_is_monotone_and_inverts_the_cdf(fitted):
    process, X = fitted
    levels = np.linspace(0, 1, 41)
    raw = process.predict(X, levels, rearrange=False)
    assert_allclose(raw, with_ones(X) @ process.coef_at(levels).T, atol=1e-12)
    assert np.any(np.diff(raw) < 0)
    quantiles = process.predict(X, levels)
    assert np.all(np.diff(quantiles) >= 0)
    assert np.all(process.cdf(X, quantiles) >= levels - 1e-12)
    assert np.all(process.cdf(X, np.nextafter(quantiles, -np.inf)) <= levels)
    assert_array_equal(process.predict(X, levels[::-1]), quantiles[:, ::-1])
    assert_array_equal(process.predict(X, 0.5), quantiles[:, 20])


def test_the_mean_row_needs_no_rearranging():
    X, y = noisy_plane(400, 2)
    process, mean = tf.quantile_process(X, y), X.mean(axis=0, keepdims=True)
    raw = process.predict(mean, middles(process), rearrange=False)
    assert all(low < high for low, high in pairwise(raw[0]))
    assert_allclose(process.predict(mean, middles(process)), raw, rtol=1e-13)


def test_a_pickle_holds_no_rows_and_does_everything():
    X, y = noisy_plane(400, 2)
    process = tf.quantile_process(X, y)
    saved = pickle.dumps(process)
    assert not any(value.tobytes() in saved for value in (*y[:20], *X[:20, 0]))
    loaded = pickle.loads(saved)
    assert_array_equal(loaded.rank_scores(), process.rank_scores())
    assert_array_equal(loaded.predict(X, 0.3), process.predict(X, 0.3))
    assert not any(array.flags.writeable for array in (loaded.tau, loaded.coef, loaded.loss))


def test_names_and_collinear_columns():
    X, y = noisy_plane(100, 2)
    frame = pd.DataFrame({"a": X[:, 0], "twice": 2 * X[:, 0], "b": X[:, 1]})
    with pytest.warns(tf.CollinearityWarning, match="'twice'") as caught:
        process = tf.quantile_process(frame, y)
    assert caught[0].filename == __file__
    assert process.names == ["Intercept", "a", "twice", "b"]
    assert_allclose(process.coef, np.insert(tf.quantile_process(X, y).coef, 2, 0, axis=1))
    with pytest.raises(ValueError, match="columns of X differ"):
        process.cdf(frame[["b", "a", "twice"]], 0.0)


def test_a_design_of_zeros_has_one_piece():
    process = tf.quantile_process(np.zeros(3), [1, -2, 4], fit_intercept=False)
    assert (process.coef.tolist(), process.loss.tolist()) == ([[0]], [2, 5])
    assert process.rank_scores(0.5).tolist() == [1, 0, 1]


def test_progress(capsys):
    tf.quantile_process(*noisy_plane(1200, 2), progress=True)
    assert "100%" in capsys.readouterr().err


def test_size_limits(monkeypatch):
    X, y = np.broadcast_to(1.0, (10**8, 2)), np.broadcast_to(1.0, 10**8)
    with pytest.raises(ValueError, match="100000000 rows times coefficients"):
        tf.quantile_process(X, y)
    process = tf.quantile_process(*noisy_plane(4000, 1))
    monkeypatch.setattr("taufit._base.memory.available_bytes", lambda: 1e8)
    with pytest.raises(MemoryError, match=r"rank scores .* 4,000 values"):
        process.rank_scores()
    assert process.rank_scores([0.1, 0.9]).shape == (4000, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: tf.quantile_process([1, 2, 3], [1, np.nan, 3]), "y contains NaN .* row 1"),
        (lambda _: tf.quantile_process([1, 2], [1, 2], weights=[1, -1]), "negative .* row 1"),
        (lambda _: tf.quantile_process([1, 2], [1, 2], weights=[0, 0]), "all zero"),
        (lambda _: tf.quantile_process(np.empty((1, 0)), [1], fit_intercept=False), "nothing"),
        (lambda process: process.coef_at([0.5, 1.5]), r"tau\[1\] must be from 0 to 1"),
        (lambda process: process.rank_scores(np.nan), "tau must be from 0 to 1"),
        (lambda process: process.loss_at([[0.5]]), "tau must be a level"),
        (lambda process: process.predict([[0, 0]], []), "tau is empty"),
        (lambda process: process.predict([[0, np.inf]], 0.5), "X contains infinity .* column 1"),
        (lambda process: process.cdf([[0, 0]], [1, np.nan]), r"y\[1\] is NaN"),
        (lambda process: process.cdf([[0, 0]], [[1], [2]]), "X has 1 rows, but y has 2"),
    ],
)
def test_bad_input(fitted, call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted[0])
