"""The band of a monotone curve holds the truth as often as it says, and narrows with the rows."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import taufit as tf

CURVES = {"flat": lambda x: 0 * x, "line": lambda x: x, "jump": lambda x: 2.0 * (x > 0.5)}
NOISES = {"normal": stats.norm(), "skewed": stats.expon(-1), "heavy": stats.t(3)}


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, x + rng.normal(0, 0.3, n)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("tau", [None, 0.8])
@pytest.mark.parametrize("digits", [1, 9])
def test_it_holds_the_whole_curve(curve, noise, tau, digits):
    rng, held = np.random.default_rng(0), 0
    loss, shift = ("squared", 0) if tau is None else ("quantile", NOISES[noise].ppf(tau))
    for errors in NOISES[noise].rvs((100, 300), random_state=rng):
        x = rng.random(300).round(digits)
        truth = CURVES[curve](x)
        y = truth + (0.2 + x) * (errors - shift)
        lower, upper = tf.isotonic_band(x, y, level=0.9, loss=loss, tau=tau)(x)
        held += ((lower <= truth) & (truth <= upper)).all()
    assert held >= 86


def test_it_narrows_with_the_rows_and_widens_with_the_level():
    def width(n, level):
        return np.ptp(tf.isotonic_band(*sample(n), level=level)(0.5))

    assert width(1000, 0.99) > width(1000, 0.8) > 3 * width(100_000, 0.8) > 0


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_direction_order_unit_and_idle_rows_do_not_matter(loss):
    x, y = sample(400)
    at = np.linspace(-0.1, 1.1, 50)
    band = tf.isotonic_band(x, y, loss=loss)
    assert_array_equal(band.curve.y, tf.isotonic_curve(x, y, loss=loss).y)
    assert band(-1)[0] == -np.inf
    assert band(2)[1] == np.inf
    falling = tf.isotonic_band(-x[::-1], 1e6 + 1000 * y[::-1], loss=loss, increasing=False)
    assert_allclose(falling(-at), 1e6 + 1000 * np.array(band(at)))
    idle = tf.isotonic_band(np.r_[x, 0.5], np.r_[y, 99], weights=np.r_[[7] * 400, 0], loss=loss)
    assert_allclose(idle(at), band(at))


def test_one_row_and_a_constant():
    assert tf.isotonic_band([1], [2])(1) == (-np.inf, np.inf)
    assert tf.isotonic_band(np.arange(99), np.full(99, 3, np.float32), loss="absolute")(50) == (
        3,
        3,
    )


def test_it_saves_and_draws():
    x, y = sample(300)
    band = tf.isotonic_band(x, y)
    for other in (tf.from_json(band.to_json()), pickle.loads(pickle.dumps(band))):
        assert_array_equal(other(x), band(x))
    frame = band.to_frame()
    assert_array_equal(frame[["lower", "upper"]].T, band(frame.x))
    legend = band.plot(Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.texts] == ["Estimate", "95% band"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"level": 1}, "level"), ({"loss": "max"}, "not 'max'"), ({"weights": [1, -1]}, "negative")],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        tf.isotonic_band([1, 2], [1, 2], **options)
