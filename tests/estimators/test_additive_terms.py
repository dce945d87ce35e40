"""The summary of an additive fit, and the curves and bands of its terms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds

import taufit as tf

FIXED = "y ~ z + s(x, penalty=5e-5)"


def sample(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.uniform(size=rows) for name in "xuv"})
    data["z"], data["g"] = rng.normal(size=rows), rng.choice(["a", "b"], rows)
    data["firm"], data["w"] = rng.integers(0, 20, rows), rng.integers(0, 4, rows)
    return data.assign(y=2 * np.sin(6 * data.x) + data.z + rng.normal(size=rows))


def test_degrees_of_freedom_run_from_a_line_to_every_column():
    data = sample(2000)
    edf = [
        next(iter(tf.rq(f"y ~ z + s(x, k=8, penalty={penalty})", data).summary().edf.values()))
        for penalty in (1e6, 1e-4, 0)
    ]
    assert edf[0] == pytest.approx(1, abs=1e-6)
    assert 3 < edf[1] < 9
    assert edf[2] == pytest.approx(9)


@pytest.mark.parametrize("effects", ["", " | firm"])
@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"se": "hac", "lags": 3}])
@pytest.mark.parametrize("weights", [None, "w"])
def test_without_a_penalty_the_errors_are_those_of_a_linear_fit(effects, options, weights):
    data = sample(1500)
    fit = tf.rq("y ~ z + s(x, k=4, penalty=0)" + effects, data, [0.3, 0.5], weights=weights)
    # These span the same curves: a cubic spline with knots at the thirds.
    x = data.x if weights is None else data.x[data.w > 0]
    first, second = np.quantile(x, [1 / 3, 2 / 3])
    data = data.assign(a=(data.x - first).clip(0) ** 3, b=(data.x - second).clip(0) ** 3)
    formula = "y ~ z + x + I(x**2) + I(x**3) + a + b" + effects
    plain = tf.rq(formula, data, [0.3, 0.5], weights=weights)
    ours, theirs = (one.summary(**options).estimate("z") for one in (fit, plain))
    np.testing.assert_allclose(ours.coef, theirs.coef, 1e-6)
    np.testing.assert_allclose(ours.std_err, theirs.std_err, 0.02)


def test_errors_follow_the_units_and_frequency_weights():
    data = sample()
    errors = tf.rq(FIXED, data).summary().std_err
    moved = data.assign(y=1e9 * data.y, z=data.z + 1e6, x=data.x / 1e5)
    np.testing.assert_allclose(tf.rq(FIXED, moved).summary().std_err[1:], 1e9 * errors[1:], 1e-4)
    counted = tf.rq(FIXED, data, weights="w").summary(weight_type="frequency")
    repeated = tf.rq(FIXED, data.loc[data.index.repeat(data.w)]).summary()
    np.testing.assert_allclose(counted.std_err, repeated.std_err, 1e-4)


@pytest.mark.parametrize(("height", "tau"), [(0, 0.5), (0.25, 0.5), (2, 0.8)])
def test_bands_cover(height, tau):
    rng, covered = np.random.default_rng(1), []
    for _ in range(40):
        x = rng.uniform(size=400)
        y = height * np.sin(6 * x) + rng.normal(size=400)
        frame = tf.rq("y ~ s(x)", {"x": x, "y": y}, tau).terms_frame()
        truth = height * (np.sin(6 * frame.x) - np.sin(6 * x).mean())
        covered.append(truth.between(frame.lower, frame.upper).mean())
        assert (frame.upper - frame.lower).median() < 1
    assert np.mean(covered) > 0.92


def test_overlapping_terms_have_bands_as_narrow_as_one_term():
    data = sample()
    frames = [tf.rq(f"y ~ z + s(x){more}", data).terms_frame(0) for more in ("", " + s(x, by=g)")]
    alone, beside = ((frame.upper - frame.lower).median() for frame in frames)
    assert beside < 1.5 * alone


def test_clustered_copies_have_about_the_band_of_the_rows_themselves():
    data = sample(300)
    copied = tf.rq(FIXED, data.loc[data.index.repeat(9)].reset_index())
    frames = (
        tf.rq(FIXED, data).terms_frame(),
        copied.terms_frame(band=copied.summary(cluster="index")),
    )
    once, clustered = ((frame.upper - frame.lower).median() for frame in frames)
    assert clustered == pytest.approx(once, rel=0.2)


def test_only_a_curve_that_rests_on_few_clusters_has_no_band():
    data = sample()
    fit = tf.rq("y ~ z + s(x, by=g)", data)
    assert fit.terms_frame(band=fit.summary(cluster=(30 * data.x).astype(int))).lower.notna().all()
    with pytest.warns(tf.InferenceWarning, match="too few clusters"):
        summary = fit.summary(cluster=data.firm.where(data.g == "a", -1))
    assert fit.terms_frame(band=summary).query("by == 'b'").lower.isna().all()


@pytest.mark.parametrize(
    "term",
    ["s(x)", "s(x, period=1)", "s(x, by=g)", "s(x, by=z)", "te(x, u)", "te(x, u, by=g, k=4)"],
)
def test_the_frame_has_the_terms_part_of_the_predictions(term):
    fit = tf.rq(f"y ~ {term}", sample(), [0.25, 0.75])
    for k, (_, frame) in enumerate(fit.terms_frame().groupby("tau")):
        new = {"x": frame.x, "u": frame.z, "g": frame.by, "z": np.ones(len(frame))}
        expected = fit.predict(new, rearrange=False)[:, k] - fit.coef[k, 0]
        np.testing.assert_allclose(frame.effect, expected, atol=1e-9)
        assert (frame.lower < frame.upper).all()


def test_a_summary_prints_without_the_basis_and_is_saved():
    fit = tf.rq("y ~ z + s(x) + s(u, shape='increasing')", sample(), [0.25, 0.5])
    summary = fit.summary()
    assert "Effective degrees of freedom of s(x): " in repr(summary)
    assert "s(x)[" not in repr(summary) + summary.to_text() + summary._repr_html_()
    assert len(summary.plot()) == 2
    saved = tf.from_json(fit.to_json())
    for again in (tf.from_json(summary.to_json()), pickle.loads(pickle.dumps(summary))):
        assert (type(again), repr(again)) == (tf.AdditiveSummary, repr(summary))
        pd.testing.assert_frame_equal(saved.terms_frame(band=again), fit.terms_frame())
    assert len(saved.plot_terms()) == 2
    with pytest.raises(tf.NotOfferedError, match="training rows"):
        saved.plot_terms(band=True)


def test_plots_draw_the_frame_over_a_rug():
    data = sample()
    data.loc[0, "x"] = np.nan
    fit = tf.rq("y ~ s(log(x), by=g) + te(u, v)", data, [0.25, 0.5])
    first, second, surface = fit.plot_terms()
    assert second.get_title() == "s(log(x), by=g): b"
    assert surface.get_title() == "te(u, v), tau = 0.5"
    frame = fit.terms_frame(0).query("by == 'a' and tau == 0.5")
    np.testing.assert_allclose(first.lines[0].get_xydata(), frame[["x", "effect"]])
    marks = [segment[0, 0] for segment in first.collections[-1].get_segments()]
    np.testing.assert_allclose(marks, np.log(data.x[1:]))
    (panel,) = fit.plot_terms("te(u, v)", tau=0.25, band=False, rug=False)
    assert panel.get_title().endswith("0.25")


def test_what_has_no_errors_is_named():
    data = sample()
    fit = tf.rq(FIXED, data)
    with pytest.raises(ValueError, match="terms must be some of"):
        fit.plot_terms("z")
    with pytest.raises(ValueError, match="se must be"):
        fit.summary("boot")
    with pytest.raises(tf.NotOfferedError, match="additive"):
        fit.bootstrap()
    with pytest.raises(tf.NotOfferedError, match="l1 on the linear terms"):
        tf.rq(FIXED, data, l1=0.01).summary()
    with pytest.raises(tf.NotOfferedError, match="bind"):
        tf.rq(FIXED, data, bounds=Bounds(ub=[np.inf] + [0.5] * 22)).summary()
    with pytest.raises(tf.NotOfferedError, match="bind"):
        tf.rq("y ~ z + s(x, shape='convex')", data, constraints="z <= 0.5").summary()
    with pytest.warns(tf.InferenceWarning, match="one row"):
        summary = tf.rq(FIXED + " + one", data.assign(one=data.index == 3)).summary()
    assert np.isnan(summary.std_err).sum() == 1
    with pytest.warns(tf.InferenceWarning, match="tail"):
        assert tf.rq(FIXED, data, 1e-4).terms_frame().lower.isna().all()


def test_ordered_levels_have_about_the_errors_of_separate_ones():
    data, levels = sample(), [0.1, 0.2, 0.5]
    joint, apart = (tf.rq("y ~ z + s(x)", data, levels, noncrossing=one) for one in (True, False))
    assert joint.binding
    errors = [fit.summary().std_err[:, fit.names.index("z")] for fit in (joint, apart)]
    assert errors[0] == pytest.approx(errors[1], rel=0.25)
    assert joint.terms_frame().lower.notna().all()
