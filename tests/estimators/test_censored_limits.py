"""A limit that misses the heap of censored rows is refused, and honest limits are not."""

import re

import numpy as np
import pytest

import taufit as tf

pytestmark = pytest.mark.filterwarnings("ignore::taufit.IdentificationWarning")

RNG = np.random.default_rng(0)
X = RNG.uniform(size=600)
WAGE = np.exp(6 + X + 0.4 * RNG.normal(size=600))
LIMITS = {"upper": (np.minimum, 1000), "lower": (np.maximum, 400)}
each_side = pytest.mark.parametrize("side", LIMITS)


def fit(y, **options):
    return tf.censored_quantile_regression(X, y, **{"method": "three-step", **options})


def advice(y, **options):
    with pytest.raises(ValueError, match="on the scale of y") as caught:
        fit(y, **options)
    return re.search(r"(?:upper|lower)=(.*?)(?:\. | for )", str(caught.value))[1]


@each_side
@pytest.mark.parametrize("method", ["powell", "three-step"])
@pytest.mark.parametrize(
    "scale", [np.log, np.log10, np.sqrt, np.cbrt, lambda y: y / 40, lambda y: y * 52]
)
def test_the_advice_on_a_wrong_scale_gives_the_censored_fit(side, method, scale):
    clip, limit = LIMITS[side]
    y = scale(clip(WAGE, limit))
    written = eval(advice(y, method=method, **{side: limit}))
    assert fit(y, **{side: written}).censored_rows == (clip(WAGE, limit) == limit).sum()


@each_side
@pytest.mark.parametrize("miss", [4e-5, -4e-5, 2e-7, -2e-7, 1e-13])
@pytest.mark.parametrize("rows", [2, 100])
def test_a_rounded_limit_is_refused(side, miss, rows):
    limit = np.sort(np.log(WAGE))[-rows if side == "upper" else rows - 1]
    y = LIMITS[side][0](np.log(WAGE), limit)
    assert float(advice(y, **{side: limit + miss})) == limit


def test_a_heap_that_is_partly_in_single_precision_is_refused():
    y = np.minimum(np.log(WAGE), 6.7)
    y[::2] = y[::2].astype(np.float32)
    assert float(advice(y, upper=6.7)) == float(np.float32(6.7))


def test_one_censored_row_shows_a_logarithm():
    assert advice(np.log(WAGE), upper=WAGE.max()).startswith("np.log(")


@pytest.mark.parametrize("distinct", [3, 600])
def test_limits_by_row(distinct):
    caps = np.linspace(800, 1200, distinct)[np.arange(600) % distinct]
    capped = np.minimum(WAGE, caps)
    assert advice(np.log(capped), upper=caps) == "np.log(upper)"
    assert advice(capped / 100, upper=caps)
    assert fit(capped, upper=caps).censored_rows == (caps <= WAGE).sum()


def test_one_wrong_limit_among_right_ones():
    caps = np.where(np.arange(600) % 2, 900, 1000)
    assert advice(np.minimum(WAGE, caps), upper=np.where(caps == 900, 900, 12_000)) == "1000"


def test_rows_of_zero_weight_make_no_heap():
    assert fit(np.minimum(WAGE, 1000), upper=9999, weights=WAGE < 1000).censored_rows == 0


@pytest.mark.parametrize(
    "y",
    [
        WAGE,
        WAGE.round(-2),
        np.repeat(WAGE[:60], 10),
        1 + RNG.poisson(0.2, 600),
        RNG.geometric(0.3, 600),
        RNG.zipf(2, 600),
        RNG.choice([1, 2, 3, 4, 5], 600, p=[0.05, 0.05, 0.05, 0.05, 0.8]),
        1.7e9 + RNG.integers(0, 50, 600),
    ],
)
def test_limits_that_few_or_no_rows_reach_are_kept(y):
    for lower, upper in ((0, 10 * y.max()), (y.min() - 1, y.max() + 1), (y - 1, 2 * y)):
        assert fit(y, lower=lower, upper=upper).censored_rows == 0
    assert fit(y, upper=y.max()).censored_rows == (y == y.max()).sum()
