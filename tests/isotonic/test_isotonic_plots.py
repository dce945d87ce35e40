"""Plots hold the numbers that the fits report, and matplotlib stays optional."""

import io

import matplotlib.pyplot as plt
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import run_python

TRIAL = ([1, 2, 3, 4], [1, 12, 2, 7], [10, 30, 10, 10])


@pytest.fixture
def ax():
    figure = Figure(figsize=(4, 3), dpi=30)
    yield figure.subplots()
    figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("interpolation", "style"), [("linear", "default"), ("step", "steps-post")]
)
def test_curve(ax, interpolation, style):
    curve = tf.isotonic_curve([1, 2, 3, 4], [1, 4, 2, 7], interpolation=interpolation)
    assert curve.plot(ax, color="red") is ax
    (line,) = ax.lines
    assert_array_equal(line.get_data(), (curve.x, curve.y))
    assert (line.get_drawstyle(), line.get_color()) == (style, "red")


def test_trial(ax):
    trial = tf.dose_response(*TRIAL)
    trial.plot(ax, target=0.3, level=0.8)
    (curve, interval, point), (band, observed) = ax.lines, ax.collections
    assert_array_equal(curve.get_data(), (trial.curve.x, trial.curve.y))
    assert_array_equal([*point.get_xdata(), *interval.get_xdata()], trial.dose(0.3, level=0.8))
    lower, upper = trial.interval(trial.curve.x, level=0.8)
    assert set(band.get_paths()[0].vertices[:, 1]) == {*lower, *upper}
    assert_allclose(observed.get_offsets()[:, 1], [0.1, 0.4, 0.2, 0.7])


@pytest.mark.parametrize(
    ("data", "label"), [(TRIAL, "Dose for 0.15: 1.25 (0 to"), (([2], [1], [5]), "No dose found")]
)
def test_trials_without_a_finite_interval(ax, data, label):
    tf.dose_response(*data).plot(ax, target=0.15, method="global")
    assert ax.get_legend().get_texts()[-1].get_text().startswith(label)


def test_new_axes_and_wrong_ones():
    plt.switch_backend("agg")
    ax = tf.dose_response(*TRIAL).plot()
    plt.close(ax.figure)
    assert ax.get_xlabel() == "Dose"
    with pytest.raises(TypeError, match="ax must be"):
        tf.dose_response(*TRIAL).plot(0.3)


def test_without_matplotlib():
    printed = run_python("""
        sys.modules["matplotlib"] = None
        import taufit as tf
        try:
            tf.isotonic_curve([1, 2], [1, 2]).plot()
        except ImportError as error:
            print(error)
    """)
    assert "needs matplotlib" in printed
    assert printed.endswith('pip install ".[plot]"')


def test_log_doses_are_drawn_on_a_log_axis(ax):
    tf.dose_response(*TRIAL, log_dose=True).plot(ax, target=0.15, method="global")
    assert ax.get_xscale() == "log"
    assert 0.5 < ax.lines[1].get_xdata()[0] < 1
