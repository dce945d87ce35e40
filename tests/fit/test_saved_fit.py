"""A fit in JSON reloads bit for bit, and a file can make the loader run nothing else."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy import hypot  # noqa: F401
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import ROOT, fit_quietly, noisy_plane, survey

DATA = survey(200)
FIELDS = "tau coef names loss unique aliased basis pivots r1 bic rows incomplete_rows formula"
STORED = (ROOT / "tests/reference/fit-v1.json").read_text()
BINS = np.array([-np.inf, 2, 3, np.inf])


def assert_reloads(fit, new, **options):
    text = fit.to_json()
    loaded = tf.QuantileFit.from_json(text, **options)
    for name in FIELDS.split():
        assert_array_equal(getattr(loaded, name), getattr(fit, name), strict=True)
    assert_array_equal(loaded.predict(new), fit.predict(new), strict=True)
    assert (loaded.to_json(), repr(loaded)) == (text, repr(fit))
    return loaded


@pytest.mark.parametrize("tau", [0.3, [0.3], [0.9, 0.1]])
def test_arrays(tau):
    X, y = noisy_plane(5000, 2)
    X = np.column_stack([X, X[:, 0]])
    fit = fit_quietly(X, y, tau, weights=1 + np.arange(5000) % 3)
    assert len(fit.to_json()) < 1000
    with pytest.raises(ValueError, match="needs the training rows"):
        assert_reloads(fit, X).bootstrap()


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "bs(x, df=5) * g + scale(z) - 1",
        "x.multiply(z) + np.select([x > 3, x > 2], [1, z], 0) + g.str.startswith('w') + round(w)",
        "C(g, contr.custom({'lin': [-1, 0, 1]})) + C(np.where(z > 0, 'a', 'b')) + x.clip(2, 3)",
        "poly(x, 3) + cr(z, df=3, constraints='center') + cc(w, df=3)",
        "C(k, contr.sum) + C(g, Treatment('west')) + center(np.log(x))",
        "C(np.digitize(x, BINS)) + I(z - z.mean()) + hypot(z, w) + g.isin(['west'])",
    ],
)
def test_formulas(terms):
    assert_reloads(tf.rq(f"y ~ {terms}", DATA, [0.2, 0.7]), DATA[:5])


def test_own_functions_are_passed_to_the_loader():
    context = {"f": lambda x: x**3}
    fit = tf.rq("y ~ f(x)", DATA, context=context)
    assert_reloads(fit, DATA, context=context)
    with pytest.raises(ValueError, match=r"pass context=\{'f': f\}"):
        tf.QuantileFit.from_json(fit.to_json())


def test_what_cannot_be_loaded_is_not_saved():
    fit = tf.rq("y ~ pd.cut(x, BINS)", DATA, context={"pd": pd, "BINS": BINS})
    with pytest.raises(ValueError, match=r"pd\.cut\(x, BINS\) cannot be saved"):
        fit.to_json()


def test_version_1_still_loads():
    fit = tf.QuantileFit.from_json(STORED)
    fresh = tf.rq(fit.formula, DATA, fit.tau, weights="w")
    assert_allclose(fit.predict(DATA), fresh.predict(DATA), rtol=1e-9)
    assert_allclose(fit.aic, fresh.aic)


@pytest.mark.parametrize("kind", ["scope", "effects", "lasso", "noncrossing"])
def test_version_1_of_each_kind_predicts_as_it_did(kind):
    stored = json.loads((ROOT / "tests/reference/kinds-v1.json").read_text())[kind]
    fit = tf.QuantileFit.from_json(json.dumps(stored["fit"]), context={"f": lambda x: x**3})
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.k, unit="D")
    new = DATA.assign(day=days, **{"a b": DATA.z**2})[:4]
    assert_allclose(fit.predict(new), stored["predictions"], rtol=1e-12)
    again = tf.from_json(fit.to_json(), context={"f": lambda x: x**3})
    assert_array_equal(again.predict(new), fit.predict(new))


@pytest.mark.parametrize(
    "change",
    [
        {"expression": "open('file', 'w')"},
        {"expression": "__import__('math')"},
        {"expression": "x.__class__"},
        {"expression": "x.to_csv('file')"},
        {"expression": "np.load('file')"},
        {"expression": "[v for v in x]"},
        {"expression": "(lambda: x)()"},
        {"expression": "f(x)", "bound": {"f": {"numpy": "load"}}},
        {"expression": "m.sqrt(x)", "bound": {"m": {"module": "math"}}},
        {"levels": [[1]]},
    ],
)
def test_only_known_functions_are_admitted(change):
    state = json.loads(STORED)
    state["formula"]["factors"][0] |= change
    with pytest.raises(ValueError, match="the saved fit is damaged"):
        tf.QuantileFit.from_json(json.dumps(state))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "taufit.IsotonicCurve"}, "not a saved fit"),
        ({"effects": []}, r"unknown fields: \['effects'\]"),
        ({"tau": [0.5, 2]}, "damaged"),
        ({"coef": [[1.0], [2.0]]}, "damaged"),
        ({"coef": "1"}, "damaged"),
        ({"aliased": [99]}, "damaged"),
        ({"levels": []}, "damaged"),
        ({"formula": {}}, "damaged"),
    ],
)
def test_damage(change, message):
    with pytest.raises(ValueError, match=message):
        tf.QuantileFit.from_json(json.dumps(json.loads(STORED) | change))


def with_term(expression, **changes):
    state = json.loads(tf.rq("y ~ log(x)", DATA).to_json())
    state["formula"]["factors"][0] |= {"expression": expression, "columns": ["x", "g"], **changes}
    return state


@pytest.mark.parametrize(
    "term",
    [
        *("g.multiply(10**12)", "np.power(x.astype(int), 10**12, dtype='O')", "I(x.mod(other=g))"),
        *("x * 9**9**9", "x * len('a' * 10**12)", "x * len([0] * 10**12)", "x + np.zeros(10**12)"),
        *(
            "bs(x, df=10**9)",
            "bs(x, degree=10**4)",
            "poly(x, 10**6)",
            "cr(x, 5000)",
            "ns(x, 10**9)",
        ),
        *("x * max(range(10**12))", "np.arange(0, 1, 1e-12)", "np.linspace(0, 1, num=10**12)"),
        *(
            "np.arange(10**12, step=1)",
            "g * 10**12",
            "np.multiply(g, 10**12)",
            "x * round(1, -10**9)",
        ),
        *("x.astype('U1000000000')", "np.array(x, [('a', 'f8', 10**9)])", "'%999999999999d' % 1"),
        *("np.arange(10**5)[:, None] * np.arange(10**5)", "(x * 9).astype(int).map(range)"),
        *(
            "x.astype(int).astype('O') ** 10**12",
            "np.power(10**30, 10**30)",
            "C(x, levels=range(10**12))",
        ),
        *("x.shift(list(range(10**6)))", "np.left_shift([1, None], 10**12)", "x" + " + x" * 3000),
        *("np.array([list(range(10**4))] * 10**6)", "np.where(x > 0, 'a' * 10**6, g)"),
    ],
    ids=lambda term: term[:40],
)
def test_a_saved_term_cannot_ask_for_much_time_or_memory(term):
    with pytest.raises(ValueError, match=r"saved|too large"):
        pickle.loads(pickle.dumps(tf.QuantileFit.from_json(json.dumps(with_term(term))))).predict(
            DATA
        )


def test_saved_states_and_products_cannot_either():
    knots = {"0:5": {"pairs": [["knots", list(range(10**5))]]}}
    deep, wide = with_term("x"), with_term("`g`", levels=[*map(str, range(999)), *set(DATA.g)])
    deep["formula"]["products"] = [[[0, False]] * 1000]
    hidden = with_term("x.to_csv('file')", summaries={"0:8": 1})
    for state in (with_term("cr(x)", states=knots), deep, wide, hidden):
        with pytest.raises(ValueError, match="saved"):
            tf.QuantileFit.from_json(json.dumps(state)).predict(DATA)


def test_a_large_honest_formula_is_within_the_bound():
    data = survey(2000).assign(note=lambda frame: frame.g * 100)
    terms = "bs(x, df=30) * g + cr(z, 20) + note.str.upper().isin(['WEST' * 100]):np.sqrt(w)"
    assert_reloads(tf.rq(f"y ~ {terms} + C(np.digitize(w, np.linspace(1, 2, 5)))", data), data)
