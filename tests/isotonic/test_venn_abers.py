"""Venn-Abers against its definition in exact arithmetic, and against the package venn-abers."""

import json
import pickle
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import ROOT

RNG = np.random.default_rng(0)
SCORES = RNG.random(300).round(2)
LABELS = RNG.random(300) < SCORES
NEW = np.arange(-2, 204) / 200
TEXT = np.where(LABELS, "spam", "ham")
PACKAGE = json.loads((ROOT / "tests/reference/venn_abers.json").read_text())


def refitted(rows, new, label):
    """The isotonic fit at a new row, as the greatest of the least means around it."""
    rows = [(x, y, Fraction(weight)) for x, y, weight in [*rows, (new, label, 1)]]

    def mean(low, high):
        inside = [(y, weight) for x, y, weight in rows if low <= x <= high]
        return sum(y * weight for y, weight in inside) / sum(weight for _, weight in inside)

    ends = {x for x, _, _ in rows}
    return max(min(mean(a, b) for b in ends if b >= new) for a in ends if a <= new)


def assert_same(found, expected):
    assert_array_equal(found.interval(NEW), expected.interval(NEW))
    assert_array_equal(found(NEW), expected(NEW))


WEIGHTS = st.sampled_from([0, 1, 1, 2, 3, 0.25, 0.01, 1e-18, 1e9, 1e40])
ROWS = st.lists(st.tuples(st.integers(0, 6), st.booleans(), WEIGHTS), min_size=1, max_size=12)


@given(ROWS.filter(lambda rows: any(row[2] for row in rows)), st.integers(-1, 13))
def test_the_interval_is_the_two_refits(rows, half):
    scores, labels, weights = zip(*rows, strict=True)
    va = tf.venn_abers(scores, labels, weights=weights)
    p0, p1 = (refitted(rows, half / 2, label) for label in (0, 1))
    assert_allclose(va.interval(half / 2), [float(p0), float(p1)], rtol=0, atol=1e-14)
    assert va(half / 2) == pytest.approx(float(p1 / (1 - p0 + p1)), abs=1e-14)
    assert 0 < va(half / 2) < 1


@pytest.mark.parametrize("digits", [2, 12])
@pytest.mark.parametrize("scale", [None, 1e-3, 50])
def test_many_rows_match_refits_on_any_number_of_threads(digits, scale):
    rng = np.random.default_rng(1)
    x = (rng.random(60_000) ** 3).round(digits)
    y, w = rng.random(len(x)) < x, scale and scale * rng.exponential(size=len(x))
    va = tf.venn_abers(x, y, weights=w, threads=2)
    assert va.to_json() == tf.venn_abers(x, y, weights=w, threads=1).to_json()
    for new in [-1, x.min(), *x[:3], *rng.random(3), x.max(), 2]:
        options = {"weights": scale and np.append(w, 1)}
        refits = [tf.isotonic_regression(np.r_[y, k], np.r_[x, new], **options)[-1] for k in (0, 1)]
        assert_allclose(va.interval(new), refits, rtol=1e-10)


@pytest.mark.parametrize("case", PACKAGE)
def test_the_numbers_are_those_of_the_package(case):
    case = PACKAGE[case]
    va = tf.venn_abers(case["scores"], case["labels"])
    assert_allclose(va.interval(case["new"]), [case["p0"], case["p1"]], atol=1e-14)
    assert_allclose(va(case["new"]), case["probability"], atol=1e-14)


def test_a_weight_is_a_count_and_the_order_of_rows_is_nothing():
    counts = np.arange(300) % 4
    rows = np.random.default_rng(2).permutation(np.repeat(np.arange(300), counts))
    assert_same(
        tf.venn_abers(SCORES, LABELS, weights=counts), tf.venn_abers(SCORES[rows], LABELS[rows])
    )


@pytest.mark.parametrize("weight", [5e-324, 1e-300, 1e-9, 1, 1e17, 1e300, 1.7e308])
@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0]])
def test_no_weight_gives_0_or_1(weight, labels):
    va = tf.venn_abers(np.float32([1, 2, 3, 4]), labels, weights=[weight] * 4)
    found = tf.from_json(va.to_json())(np.arange(11, dtype=np.float32) / 2)
    assert found.dtype == np.float64
    assert np.isfinite([np.log(found), np.log(1 - found), np.log(1 - (1 - found))]).all()
    assert (np.diff(found) >= 0).all()


def test_constant_scores_and_one_class():
    assert tf.venn_abers([7] * 4, [0, 1, 1, 1]).interval(7) == (3 / 5, 4 / 5)
    assert tf.venn_abers([1, 2, 3], [0, 0, 0]).interval(0) == (0, 1 / 4)
    assert tf.venn_abers([1, 2, 3], ["ham"] * 3, pos_label="spam").interval(0) == (0, 1 / 4)
    assert tf.venn_abers([1, 2, 3], [1, 1, 1]).interval(9) == (3 / 4, 1)


@pytest.mark.parametrize(
    "scores",
    [
        [-1.7976931348623157e308, 0, 1.7976931348623157e308],
        [-5e-324, -0.0, 5e-324],
        [1, 1 + 2**-52, 1 + 2**-51],
    ],
)
def test_only_the_order_of_the_scores_matters(scores):
    va = tf.from_json(tf.venn_abers(scores, [0, 1, 1]).to_json())
    assert_array_equal(va.interval(scores), tf.venn_abers([1, 2, 3], [0, 1, 1]).interval([1, 2, 3]))


def test_float32_scores_tie_with_themselves():
    narrow = SCORES.astype(np.float32)
    assert_array_equal(tf.venn_abers(narrow, LABELS)(narrow), tf.venn_abers(SCORES, LABELS)(SCORES))


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (LABELS.tolist(), None),
        (LABELS.astype(np.uint8), None),
        (LABELS.astype(np.float32), None),
        (LABELS.astype(object), None),
        (LABELS[:, None], None),
        (2 * LABELS - 1, None),
        ((2.0 * LABELS - 1).tolist(), None),
        (~LABELS, False),
        (1 - LABELS, 0),
        (2 - LABELS, 1),
        (1 + LABELS, 2),
        (TEXT, "spam"),
        (pd.Series(LABELS, dtype="boolean"), None),
        (pd.Series(TEXT, dtype="category"), "spam"),
        (pl.Series(TEXT), "spam"),
        (pl.Series(LABELS), None),
        (pa.array(LABELS), None),
    ],
)
def test_labels_as_users_hold_them(labels, positive):
    assert_same(tf.venn_abers(SCORES, labels, pos_label=positive), tf.venn_abers(SCORES, LABELS))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["a", "b", "a"]}, "say which is positive with pos_label"),
        ({"labels": np.array([1, 2, 1])}, "say which is positive with pos_label"),
        ({"labels": np.array([-1, 0, 1])}, "at most two values, but has 3"),
        ({"labels": np.array([0, np.nan, 1])}, "labels contains NaN or a missing value at row 1"),
        ({"labels": [0, 1]}, "labels has 2 rows, but scores has 3"),
        ({"pos_label": "yes"}, r"pos_label is 'yes', but labels has the values \[0, 1\]"),
        ({"scores": [1, 2, np.inf]}, "scores contains infinity at row 2"),
        ({"scores": np.ones((3, 2))}, "scores must be one column"),
        ({"scores": [], "labels": []}, "scores has no rows"),
        ({"weights": [1, -1, 1]}, "weights contains a negative value"),
        ({"weights": [0, 0, 0]}, "weights are all zero"),
        ({"weights": [1]}, "weights has 1 rows, but scores has 3"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        tf.venn_abers(**({"scores": [1, 2, 3], "labels": [0, 1, 1]} | change))


def test_new_scores_keep_their_shape():
    va = tf.venn_abers(SCORES, LABELS)
    assert type(va(0.5)) is float
    assert_array_equal(va(NEW.reshape(2, -1)), va(NEW).reshape(2, -1))
    assert_array_equal(va(da.from_array(NEW, 50)).compute(), va(NEW))
    assert va([]).shape == (0,)
    with pytest.raises(ValueError, match="scores contains NaN or a missing value at row 1"):
        va.interval([0, np.nan])


def test_it_is_saved_whole_and_damage_is_noticed():
    va = tf.venn_abers(SCORES, LABELS)
    assert b"taufit._" not in pickle.dumps(va)
    assert_same(pickle.loads(pickle.dumps(va)), va)
    assert_same(tf.from_json(va.to_json()), va)
    state = json.loads(va.to_json())
    for damage in ({"p0": state["p1"], "p1": state["p0"]}, {"p0": [0.0]}, {"starts": []}):
        with pytest.raises(ValueError, match="the saved calibration is damaged"):
            tf.from_json(json.dumps(state | damage))


def test_it_prints_tabulates_and_plots():
    va = tf.venn_abers([1, 2], [0, 1])
    assert repr(va) == "VennAbers: 3 steps, from a probability of 0.333 to 0.667"
    assert va.to_frame()[["p0", "p1"]].to_numpy().tolist() == [[0, 0.5], [0, 1], [0.5, 1]]
    ax = va.plot(Figure().subplots(), color="red")
    assert_allclose(ax.lines[0].get_ydata(), [1 / 3, 1 / 2, 2 / 3])


def test_the_table_is_far_shorter_than_the_data():
    rng = np.random.default_rng(3)
    x = rng.random(100_000)
    assert len(tf.venn_abers(x, rng.random(len(x)) < x).to_frame()) < len(x) / 5
