"""`dose_response` against the R package cir, against the definitions, and where cir gives up."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import taufit as tf
from support import ROOT

CASES = json.loads((ROOT / "tests/reference/cir.json").read_text())["cases"]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
METHODS = ["local", "curved", "global"]
EXAMPLE = ([1, 2, 3, 4], [1, 12, 2, 7], [10, 30, 10, 10])


def fit(case, **options):
    return tf.dose_response(case["x"], case["successes"], case["weights"], **options)


def assert_close(actual, expected):
    assert_allclose(actual, np.array(expected, dtype=float), rtol=1e-10, atol=1e-10)


@st.composite
def trials(draw):
    sizes = draw(st.lists(st.integers(1, 12), min_size=1, max_size=8))
    events = [draw(st.integers(0, size)) for size in sizes]
    if draw(st.booleans()):
        events, sizes = zip(
            *sorted(zip(events, sizes, strict=True), key=lambda p: p[0] / p[1]), strict=True
        )
    doses = np.cumsum([draw(st.sampled_from([0.1, 1.0, 2.5])) for _ in sizes])
    return doses, np.array(events), np.array(sizes)


@each_case
def test_estimates_match_cir(case):
    x, trial, nodes = case["x"], fit(case), case["cirPAVA_shrinkage"]
    assert_close(trial.curve.x, nodes["x"])
    assert_close(trial.curve.y, nodes["y"])
    assert_array_equal(trial.knot_trials, nodes["weight"])
    assert_close(trial.curve(x), case["cirPAVA"])
    assert_close(fit(case, pool_ties="all").curve(x), case["cirPAVA_strict"])
    assert_close(fit(case, pool_ties="none").curve(x), case["cirPAVA_no_tie_pooling"])
    assert_close(fit(case, centered=False).curve(x), case["oldPAVA"])
    curve = tf.isotonic_curve(x, case["y"], weights=case["weights"], centered=True)
    assert_close(curve(x), case["cirPAVA"])


@each_case
def test_forward_intervals_match_cir(case):
    for call, options in {
        "quickIsotone": {},
        "quickIsotone_midpoints": {},
        "quickIsotone_oldPAVA": {"centered": False},
        "quickIsotone_shrink": {"shrink_to": case["shrink_target"]},
    }.items():
        expected, trial = case[call], fit(case, **options)
        if "error" in expected or None in expected["lower"]:
            lower, upper = trial.interval()
            rates = trial.curve(trial.doses)
            assert np.all((lower >= 0) & (lower <= rates) & (rates <= upper) & (upper <= 1))
            assert np.all((upper - lower > 0) & (upper - lower < 0.6))
        else:
            assert_close(trial.curve(expected["x"]), expected["y"])
            assert_close(trial.interval(expected["x"]), [expected["lower"], expected["upper"]])


@each_case
def test_doses_match_cir(case):
    for expected in case["inverse"]:
        target = expected["target"]
        for call, found in {
            "quickInverse": fit(case).dose(target),
            "quickInverse_global": fit(case).dose(target, method="global"),
            "quickInverse_adaptive": fit(case, shrink_to=target).dose(target, method="curved"),
        }.items():
            point, lower, upper = (expected[call][key] for key in ("point", "lower", "upper"))
            if (case["name"], target) == ("leading_zeros", 0) and upper == 1:
                upper = point  # cir's interval ends at dose 1, below its own estimate of 3
            expected_ends = np.array([point, lower, upper], dtype=float)
            floor = 0 if min(case["x"]) >= 0 else -np.inf  # cir's bounds can be negative
            assert_close(found, np.maximum(expected_ends, floor))


def test_known_answer():
    trial = tf.dose_response(*EXAMPLE)
    assert_array_equal(trial.curve.x, [1, 2.25, 4])
    assert_array_equal(trial.curve.y, [0.1, 0.35, 0.7])
    assert trial.dose(0.3)[0] == pytest.approx(2)


def upper_by_definition(events, sizes, tail):
    """Return Morris's upper bound at the first of these doses."""

    def excess(rate):
        below, equal = (
            stats.binom.cdf(events - 1, sizes, rate),
            stats.binom.pmf(events, sizes, rate),
        )
        reached = np.cumprod([1, *equal])
        return reached[:-1] @ below + reached[-1] - tail

    return 1.0 if np.all(events == sizes) else optimize.brentq(excess, 0, 1, xtol=1e-15)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
@pytest.mark.parametrize(
    ("events", "sizes"),
    [
        ([0, 0, 0, 0, 1, 3, 2, 1, 4], [1, 2, 1, 3, 4, 5, 2, 1, 4]),
        ([0, 0, 0], [5, 5, 5]),
        ([3, 5], [3, 5]),
        ([4], [9]),
        ([2, 30_000, 500_000], [1_000_000, 100_000, 1_000_000]),
        ([40_000_000, 300_000_000], [400_000_000, 600_000_000]),
    ],
)
def test_bounds_match_their_definition(events, sizes, level):
    k, n, tail = np.array(events), np.array(sizes), (1 - level) / 2
    rows = range(len(k))
    wilson = [stats.binomtest(k[j], n[j]).proportion_ci(level, "wilson") for j in rows]
    upper = [min(upper_by_definition(k[j:], n[j:], tail), wilson[j].high) for j in rows]
    lower = [
        max(1 - upper_by_definition((n - k)[j::-1], n[j::-1], tail), wilson[j].low) for j in rows
    ]
    expected = np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]
    assert_close(tf.dose_response(list(rows), k, n).interval(level=level), expected)


@given(trials(), st.sampled_from(METHODS), st.sampled_from([None, 0.1, 0.5]), st.booleans())
def test_every_trial_has_a_usable_answer(data, method, shrink_to, centered):
    trial = tf.dose_response(*data, shrink_to=shrink_to, centered=centered)
    doses = np.linspace(data[0][0] - 1, data[0][-1] + 1, 50)
    (lower, upper), rates = trial.interval(doses), trial.curve(doses)
    assert np.all((lower >= 0) & (lower <= rates + 1e-15) & (rates <= upper + 1e-15) & (upper <= 1))
    assert np.all(np.diff([lower, upper]) >= 0)
    assert (lower[0], upper[-1]) == (0, 1)

    targets = np.union1d(np.linspace(0, 1, 11), trial.curve.y)
    estimate, lower, upper = trial.dose(targets, method=method)
    least, most = trial.curve.y[[0, -1]]
    found = (least <= targets) & (targets <= most) & (least < most)
    assert_array_equal(np.isfinite(estimate), found)
    assert np.all(lower <= upper)
    assert np.all((lower < upper)[1:-1])  # as in cir, a target of 0 or 1 can have no width
    assert np.all(((lower <= estimate) & (estimate <= upper))[found])
    assert_close(trial.curve(estimate[found]), targets[found])


@given(trials(), st.sampled_from(METHODS))
def test_a_decreasing_trial_is_the_mirror_image(data, method):
    doses, events, sizes = data
    rising = tf.dose_response(doses, events, sizes)
    falling = tf.dose_response(-doses, events, sizes, increasing=False)
    assert_array_equal(falling.curve.x, -rising.curve.x[::-1])
    assert_array_equal(falling.knot_trials, rising.knot_trials[::-1])
    assert_array_equal(falling.interval(-doses), rising.interval(doses))
    estimate, lower, upper = rising.dose([0.2, 0.5], method=method)
    mirrored = np.minimum(falling.dose([0.2, 0.5], method=method), 0)
    assert_array_equal(mirrored, (-estimate, -upper, -lower))


@each_case
def test_one_row_a_patient_in_any_order(case):
    counts = np.column_stack([case["successes"], np.subtract(case["weights"], case["successes"])])
    doses = np.repeat(np.repeat(case["x"], 2), counts.ravel())
    outcomes = np.repeat([True, False] * len(counts), counts.ravel())
    order = np.random.default_rng(0).permutation(len(doses))
    trial, expected = tf.dose_response(doses[order], outcomes[order]), fit(case)
    assert_array_equal((trial.events, trial.trials), (case["successes"], case["weights"]))
    assert_array_equal(trial.interval(), expected.interval())
    assert_array_equal(trial.dose(0.5), expected.dose(0.5))


def test_repeated_and_untried_doses():
    trial = tf.dose_response([2, 9, 1, 2, 3, 4], [5, 0, 1, 7, 2, 7], [11, 0, 10, 19, 10, 10])
    assert repr(trial) == repr(tf.dose_response(*EXAMPLE))
    assert trial.dose(0.3) == tf.dose_response(*EXAMPLE).dose(0.3)


@pytest.mark.parametrize("unit", [2.0**-60, 2.0**60])
def test_units_of_dose(unit):
    doses, events, sizes = EXAMPLE
    found = tf.dose_response(np.multiply(doses, unit), events, sizes).dose(0.3)
    assert_array_equal(found, np.multiply(tf.dose_response(*EXAMPLE).dose(0.3), unit))


def test_a_flat_stretch_gives_its_end_toward_higher_rates():
    assert tf.dose_response([1, 2, 3, 4], [0, 0, 0, 3], [4, 4, 4, 4]).dose(0)[0] == 3


def test_the_global_interval_stands_in_for_a_degenerate_delta_method():
    trial = tf.dose_response([1, 2], [3, 32], [5, 40])
    assert trial.dose(0.62) == trial.dose(0.62, method="global")


@pytest.mark.parametrize(("patients", "doses"), [(60, 6), (600, 600)])
def test_coverage(patients, doses):
    rng, covered = np.random.default_rng(0), 0
    given = np.resize(np.linspace(-3, 3, doses), patients)
    for _ in range(300):
        _, lower, upper = tf.dose_response(given, rng.logistic(size=patients) < given).dose(0.5)
        covered += lower < 0 < upper
    assert 0.86 < covered / 300 < 0.99


def test_a_long_table_is_cut():
    doses = np.arange(1000)
    assert len(repr(tf.dose_response(doses, doses > 500)).splitlines()) == 23


def test_shapes_and_pickle():
    trial = tf.dose_response(*EXAMPLE, shrink_to=0.3)
    assert all(type(value) is float for value in (*trial.interval(2), *trial.dose(0.3)))
    assert [part.shape for part in trial.dose([[0.2, 0.3]])] == [(1, 2)] * 3
    assert [part.shape for part in trial.interval([])] == [(0,)] * 2
    assert pickle.loads(pickle.dumps(trial)).dose(0.3) == trial.dose(0.3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (([1, np.nan], [0, 1]), {}, "dose contains NaN .* row 1"),
        (([1, 2], [0, None]), {}, "events .* row 1 is NaN"),
        (([1, 2], [0.2, 0.5], [5, 4]), {}, "events must hold whole numbers .* row 0 is 0.2"),
        (([1, 2], [0, 1], [5, -1]), {}, "trials .* row 1 is -1"),
        (([1, 2], [0, 1], [5, np.inf]), {}, "trials .* row 1 is inf"),
        (([1, 2], [0, 6], [5, 5]), {}, "events exceeds trials at row 1"),
        (([1, 2], [0, 6]), {}, "each row is one patient"),
        (([1, 2], [0, 0], [0, 0]), {}, "trials are all zero"),
        (([1, 2], [0, 1], [1e9, 1e9]), {}, "trials must total at most"),
        (([1, 2], [0, 1], [3]), {}, "trials has 1 rows, but dose has 2"),
        (([-1e308, 1e308], [0, 1]), {}, "rescale dose"),
        (([], []), {}, "dose has no rows"),
        ((pd.Series([1, 2]), pd.Series([0, 1], index=[1, 0])), {}, "different indexes"),
        (EXAMPLE, {"shrink_to": 30}, "shrink_to must be a rate"),
        (EXAMPLE, {"pool_ties": "some"}, "pool_ties must be"),
        (EXAMPLE, {"pool_ties": "all", "centered": False}, "only to centered"),
    ],
)
def test_bad_trials(data, options, message):
    with pytest.raises(ValueError, match=message):
        tf.dose_response(*data, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda trial: trial.dose([0.3, 30]), "target must be a rate .* row 1"),
        (lambda trial: trial.dose(0.3, level=90), "level must be"),
        (lambda trial: trial.dose(0.3, method="delta"), "method must be"),
        (lambda trial: trial.interval([1, np.inf]), "dose contains infinity at row 1"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(tf.dose_response(*EXAMPLE))


def test_too_many_knots_for_intervals():
    doses = np.arange(100_001)
    with pytest.raises(ValueError, match="at most 100000 knots"):
        tf.dose_response(doses, doses > 50).interval(1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("increasing", [True, False])
def test_a_bound_is_negative_only_if_a_dose_is(method, increasing):
    doses, events = np.array([10, 20, 40, 80]), [1, 1, 2, 3][:: 1 if increasing else -1]
    own, shifted = (
        tf.dose_response(x, events, [6] * 4, increasing=increasing).dose(
            [0.25, 0.45, 0.9], method=method
        )
        for x in (doses, doses - 128)
    )
    assert (shifted[1] < -128).any()
    assert_close(own, np.maximum(np.add(shifted, 128), 0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("increasing", [True, False])
def test_log_doses_are_the_fit_of_the_logarithms(method, increasing):
    doses, events = np.array([0.1, 0.3, 3, 30, 70]), [1, 4, 3, 7, 9][:: 1 if increasing else -1]
    logs = tf.dose_response(np.log(doses), events, [10] * 5, increasing=increasing)
    trial = tf.dose_response(doses, events, [10] * 5, increasing=increasing, log_dose=True)
    trial = pickle.loads(pickle.dumps(trial))
    at, targets = np.geomspace(0.01, 200, 30), [0.05, 0.2, 0.5, 0.9]
    assert_close(trial.dose(targets, method=method), np.exp(logs.dose(targets, method=method)))
    assert_close(trial.interval(at), logs.interval(np.log(at)))
    assert_close(trial.interval(0), logs.interval(-99))
    assert trial.curve.x[[0, -1]].tolist() == [0.1, 70]
    curve = tf.IsotonicCurve.from_json(trial.curve.to_json())
    assert_close(curve(at), logs.curve(np.log(at)))
    assert_close(curve.inverse(targets), np.exp(logs.curve.inverse(targets)))


def test_log_doses_must_be_positive_and_merge_within_rounding():
    with pytest.raises(ValueError, match="needs positive doses, but one is 0"):
        tf.dose_response([0, 1], [0, 1], log_dose=True)
    trial = tf.dose_response([1, 1e9, np.nextafter(1e9, 2e9)], [0, 1, 0], log_dose=True)
    assert (trial.trials.tolist(), trial.events.tolist()) == ([1, 2], [0, 1])
