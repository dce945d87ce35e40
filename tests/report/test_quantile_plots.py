"""Plots hold the numbers of the fit and of its summary."""

import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import survey, with_ones

DATA = survey(400)
LEVELS = [0.7, 0.3, 0.5]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("band", ["pointwise", "uniform"])
def test_path_and_band(ax, band):
    summary = tf.rq("y ~ x + z", DATA, LEVELS).summary()
    assert summary.plot({"z": "Zed"}, band=band, ax=ax).tolist() == [ax]
    assert ax.get_title() == "Zed"
    assert_array_equal(ax.lines[0].get_data(), [sorted(LEVELS), summary.coef[[1, 2, 0], 2]])
    ends = summary.uniform_band() if band == "uniform" else (summary.lower, summary.upper)
    drawn = {tuple(point) for point in ax.collections[0].get_paths()[0].vertices}
    assert drawn == {point for end in ends for point in zip(LEVELS, end[:, 2], strict=True)}


@pytest.mark.parametrize("cluster", [None, ["firm"], ["firm", "other"]])
def test_least_squares_line(ax, cluster):
    data = DATA.assign(other=np.arange(400) % 35)
    summary = tf.rq("y ~ x + z", data, LEVELS, weights="w").summary("ker", cluster)
    summary.plot("x", ax=ax)
    X, y, w = with_ones(data[["x", "z"]]), data.y.to_numpy(), data.w.to_numpy()
    bread = np.linalg.inv(X.T @ (w[:, None] * X))
    coef = bread @ X.T @ (w * y)
    influence = (X @ bread)[:, 1] * w * (y - X @ coef)
    together, factor = np.eye(400), 400 / 397
    if cluster:
        together = np.any([np.equal.outer(*[data[c].to_numpy()] * 2) for c in cluster], axis=0)
        factor = 399 / 397 * min(summary.clusters) / (min(summary.clusters) - 1)
    critical = ((summary.upper - summary.coef) / summary.std_err)[0, 0]
    half = critical * np.sqrt(factor * influence @ together @ influence)
    assert_allclose([line.get_ydata()[0] for line in ax.lines[1:4]], coef[1] + [0, -half, half])


def test_frequency_weights_are_repeated_rows():
    one, other = Figure().subplots(2)
    tf.rq("y ~ x", DATA, weights="k").plot("x", weight_type="frequency", ax=one)
    tf.rq("y ~ x", DATA.loc[DATA.index.repeat(DATA.k)]).plot("x", ax=other)
    assert_allclose(*([line.get_ydata()[0] for line in ax.lines[:4]] for ax in (one, other)))


def test_new_figures_keep_names_as_text():
    name = r"_a$\bad$"
    data = DATA.assign(g=DATA.g + name).rename(columns={"g": name})
    fit = tf.rq(f"y ~ `{name}`", data)
    panels, curves = fit.plot(), fit.plot_curves()
    assert [panel.get_title() for panel in panels] == fit.names
    assert curves.get_xlabel() == name
    for figure in (panels[0].figure, curves.figure):
        figure.savefig(io.BytesIO(), dpi=20)
        plt.close(figure)


def test_curves_of_a_formula(ax):
    fit = tf.rq("y ~ bs(x, df=4) * g + z + C(k)", DATA, LEVELS)
    assert fit.plot_curves("x", at={"z": 2}, ax=ax) is ax
    grid = ax.lines[0].get_xdata()
    assert (grid[0], grid[-1]) == (DATA.x.min(), DATA.x.max())
    expected = fit.predict({"x": grid, "z": 2, "g": DATA.g.mode()[0], "k": DATA.k.median()})
    assert_array_equal([line.get_ydata() for line in ax.lines], expected.T[[0, 2, 1]])
    assert_array_equal(ax.collections[0].get_offsets(), DATA[["x", "y"]])
    assert fit.plot_curves("k", ax=ax).lines[-1].get_xdata().tolist() == [0, 1, 2]


def test_curves_of_arrays(ax):
    fit = tf.quantile_regression(DATA[["x", "z"]].to_numpy(), DATA.y)
    (line,) = fit.plot_curves(1, points=False, ax=ax).lines
    a, b, c = fit.coef
    assert_allclose(line.get_ydata(), a + b * tf.quantile(DATA.x, 0.5) + c * line.get_xdata())
    assert not ax.collections


def test_bad_requests(ax):
    fit = tf.rq("y ~ x + z", DATA)
    loaded = pickle.loads(pickle.dumps(fit.summary(cluster="firm")))
    assert not loaded._grouping.clusters
    for call, message in [
        (lambda: fit.plot(ax=ax), "1 axes for 3"),
        (lambda: fit.plot(band="wide"), "band must be"),
        (lambda: fit.plot_curves(), "which variable"),
        (lambda: fit.plot_curves("x", at={"q": 1}), "a key of at"),
        (lambda: loaded.plot("x", ax=ax), "needs the training rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert len(loaded.plot("x", least_squares=False, ax=ax)) == 1
