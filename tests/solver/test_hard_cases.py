"""Every hard case is solved exactly by every method."""

from functools import cache

import numpy as np
import pytest

from hard_cases import CASES, Case
from oracles.linear import check_loss, loss_tolerance, optimal_loss
from support import METHODS, assert_certified, fit_case, noisy_plane, with_ones

ALIASED = {"full_dummy_set": [6], "all_zero_column": [6]}


@cache
def solved(name, n, seed):
    case = CASES[name](n, seed)
    return case, optimal_loss(case)


def has_ones(case):
    return bool(np.all(case.X[:, 0] == 1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "seed"), [(200, 0), (501, 1), (2000, 2)])
@pytest.mark.parametrize("name", CASES)
def test_loss_matches_the_oracle(name, n, seed, method):
    case, optimum = solved(name, n, seed)
    for fit_intercept in {False, has_ones(case)}:
        fit = fit_case(case, method, fit_intercept)
        excess = check_loss(case.X, case.y, fit.coef, case.tau, case.weights) - optimum
        assert abs(excess) <= loss_tolerance(case, fit.coef)
        assert np.flatnonzero(fit.aliased).tolist() == ALIASED.get(name, [])
        assert_certified(case, fit)


@pytest.fixture(scope="module", params=CASES)
def large_case(request):
    return request.param, CASES[request.param](250_000, 3)


@pytest.mark.large
@pytest.mark.parametrize("method", ["auto", "fn", "pfn"])
def test_large_fits_are_certified(large_case, method):
    name, case = large_case
    # One method takes the column of ones as data, so that both forms are covered.
    fit = fit_case(case, method, fit_intercept=method != "pfn" and has_ones(case))
    assert np.flatnonzero(fit.aliased).tolist() == ALIASED.get(name, [])
    assert_certified(case, fit)


@pytest.mark.large
@pytest.mark.parametrize("name", ["integer_ties", "mostly_zero_y", "rare_dummy", "cauchy_noise"])
def test_a_million_rows_are_certified(name):
    case = CASES[name](1_000_000, 4)
    assert_certified(case, fit_case(case, "auto", fit_intercept=True))


@pytest.mark.parametrize("wrong", ["level", "rows"])
def test_the_certificate_rejects_a_vertex_that_is_not_optimal(wrong):
    X, y = noisy_plane(2000, 2)
    case = Case(with_ones(X), y, 0.5)
    other = Case(case.X, y, 0.501) if wrong == "level" else Case(case.X, y, 0.5, 1.0 * (y < 9))
    with pytest.raises(AssertionError):
        assert_certified(case, fit_case(other, "auto"))
