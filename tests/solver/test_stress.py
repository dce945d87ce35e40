"""A short stress run, which keeps its driver working."""

import numpy as np
import pytest

from stress import problems, real, real_data, runs
from stress.features import FEATURES, Sample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_random_problems_are_certified():
    assert list(runs.problems(200, seed=0)) == []


def test_a_sample_of_real_models_is_certified():
    sets = ["MASS/Boston", "datasets/longley", "datasets/esoph", "AER/Grunfeld", "COUNT/lbw"]
    assert set(sets) <= set(real_data.names())
    report = real.check(sets)
    assert report.calls > 150
    assert report.failures == []


@pytest.mark.parametrize(("kind", "index"), [(problems.lasso, 77212), (problems.grid, 78867)])
def test_rows_on_one_plane_leave_no_coefficient_of_rounding(kind, index):
    kind(np.random.default_rng([1, index]))


@pytest.mark.parametrize("name", FEATURES)
def test_a_repeated_call_gives_the_same_bits(name):
    first, second = (FEATURES[name][1](Sample(200)) for _ in range(2))
    assert np.asarray(first).tobytes() == np.asarray(second).tobytes()
