"""What the tests share: data, and checks of a fit that use none of the solver's code."""

import os
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from hard_cases import Case
from oracles.linear import check_loss, loss_tolerance

METHODS = ["auto", "br", "fn", "pfn"]
ROOT = Path(__file__).parent.parent
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/*/*.md")])
EPS = np.finfo(np.float64).eps


def noisy_plane(n, p, seed=0):
    """Return p normal columns, and their sum plus heavy-tailed noise of varying scale."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X.sum(axis=1) + (1 + 0.5 * np.abs(X[:, 0])) * rng.standard_t(3, n)


def tied_counts(n, p, seed=0):
    """Return p dummies and a count: most vertices are degenerate, and many optima not unique."""
    rng = np.random.default_rng(seed)
    X = (rng.random((n, p)) < 0.4).astype(float)
    return X, rng.poisson(1 + X.sum(axis=1)).astype(float)


def survey(n):
    """Return a frame with numbers, a factor of text and one of integers, weights and clusters."""
    import pandas as pd

    rng = np.random.default_rng(0)
    x, z, k = rng.uniform(1, 5, n), rng.normal(size=n), rng.integers(3, size=n)
    g = rng.choice(["south", "north", "west"], n)
    y = np.log(x) + z + k + (g == "west") + x * rng.normal(size=n) / 3
    w, firm = rng.uniform(0.5, 2, n), rng.integers(40, size=n)
    return pd.DataFrame({"y": y, "x": x, "z": z, "k": k, "g": g, "w": w, "firm": firm})


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def fit_quietly(*args, **options):
    """Fit data that may be collinear."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.CollinearityWarning)
        return tf.quantile_regression(*args, **options)


def fit_case(case, method, fit_intercept=False):
    """Fit a case; with ``fit_intercept``, its column of ones is left for the solver to imply."""
    X = case.X[:, 1:] if fit_intercept else case.X
    return fit_quietly(
        X, case.y, case.tau, weights=case.weights, fit_intercept=fit_intercept, method=method
    )


def assert_strictly_close(actual, expected, **tolerances):
    """Compare shapes and types too, which ``assert_allclose`` cannot do before NumPy 2."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_allclose(actual, expected, **tolerances)


def assert_same_bits(fit, expected):
    for name in ("coef", "loss", "basis", "unique", "aliased", "residuals", "dual"):
        assert_array_equal(getattr(fit, name), getattr(expected, name), err_msg=name, strict=True)


def assert_certified(case: Case, fit):
    """Check that the fit is a vertex, that its fields agree, and that its dual proves it optimal.

    Any d with X'd = 0 and w (tau - 1) <= d <= w tau has y'd <= the optimal loss, so a loss that
    reaches y'd is optimal.
    """
    X, y, tau = case.X, case.y, case.tau
    w = np.ones(len(y)) if case.weights is None else case.weights
    coef, basis, dual = fit.coef, fit.basis, fit.dual
    loss, tolerance = check_loss(X, y, coef, tau, w), loss_tolerance(case, coef)
    assert abs(fit.loss - loss) <= tolerance + EPS * loss

    assert np.all(coef[fit.aliased] == 0)
    assert len(basis) == np.sum(~fit.aliased)
    assert np.all(np.diff(basis) > 0)
    assert np.all(w[basis] > 0)
    assert np.all(fit.residuals[basis] == 0)
    size = np.abs(y) + np.abs(X) @ np.abs(coef)
    assert np.all(np.abs(fit.residuals - (y - X @ coef)) <= 1e-12 * (size + size.mean()))

    lower, upper = w * (tau - 1), w * tau
    assert np.all((lower - EPS * w <= dual) & (dual <= upper + EPS * w))
    bound = np.where(fit.residuals > 0, upper, lower)
    assert np.all((np.abs(dual - bound) <= EPS * w) | (fit.residuals == 0))
    assert np.all(np.abs(dual @ X) <= 1e-10 * (w @ np.abs(X)))

    # On ill-conditioned columns a small X'd proves little. So the dual's basis entries are solved
    # again on an equivalent well-conditioned design, and must still lie within their bounds.
    X0, y0, factor = case.well_scaled or (X, y, 1.0)
    # Off the fit they are at their bounds, which doubles hold only to rounding.
    exact = np.where(fit.residuals == 0, dual, w * (np.longdouble(tau) - (fit.residuals < 0)))
    if len(basis):
        inverse = np.linalg.pinv(X0[basis])
        for _ in range(2):
            exact[basis] -= _imbalance(X0, exact).astype(float) @ inverse
        slack = 1e-7 * w[basis].max()
        assert np.all((lower - slack <= exact) & (exact <= upper + slack))
    assert np.all(np.abs(_imbalance(X0, exact)) <= 1e-13 * (w @ np.abs(X0) + w.max()))
    assert abs(loss - factor * (y0 * exact).sum()) <= tolerance


def _imbalance(X, dual):
    return np.array([(column * dual).sum() for column in X.T])


def python_command(code):
    """Return the arguments that run ``code`` in a new interpreter, with the tests' imports."""
    paths = [str(Path(tf.__file__).parent.parent), str(ROOT / "tests")]
    return [sys.executable, "-c", f"import sys; sys.path[:0] = {paths}\n{textwrap.dedent(code)}"]


def run_python(code, **environment):
    """Run ``code`` in a new interpreter and return what it printed."""
    done = subprocess.run(
        python_command(code),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def assert_ctrl_c_stops(setup, call, then):
    """Check that Ctrl-C ends the long ``call`` within a second, and that ``then`` still works.

    Each argument is one line of code for a new interpreter. So that a busy machine changes nothing,
    the clock is processor time, and a timer on that clock sets off the handler of Ctrl-C.
    """
    code = f"""
        import signal, time
        import numpy as np
        import taufit as tf
        from support import noisy_plane
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        {setup}
        try:
            due = time.process_time() + 0.5
            signal.setitimer(signal.ITIMER_PROF, 0.5)
            {call}
        except KeyboardInterrupt:
            delay = time.process_time() - due
        else:
            raise AssertionError("the call was not interrupted")
        {then}
        print(delay)
    """
    assert float(run_python(code, RAYON_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1")) < 1
