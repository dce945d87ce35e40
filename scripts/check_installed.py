"""Check an installed taufit: the README's first example, the estimator, and the extras.

Usage: check_installed.py [EXTRA ...], naming the installed extras. With none, the environment
must hold taufit and its requirements alone, and each feature of an extra must say what to install.
"""

import doctest
import os
import re
import sys
from pathlib import Path

import numpy as np

import taufit as tf

README = Path(__file__).parent.parent / "README.md"
ENGEL = tf.datasets.load_engel()
FIT = tf.quantile_regression(ENGEL.data, ENGEL.target)


def check_files():
    package = Path(tf.__file__).parent
    assert package.is_relative_to(sys.prefix), package
    assert (package / "py.typed").exists()
    assert (package / "_core.pyi").exists()


def check_readme():
    example = re.findall(r"^```pycon\n(.*?)^```", README.read_text("utf-8"), re.M | re.S)[0]
    test = doctest.DocTestParser().get_doctest(example, {}, README.name, str(README), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def check_core():
    assert all(hasattr(tf, name) for name in tf.__all__)
    assert tf.QuantileRegressor().fit(ENGEL.data, ENGEL.target).intercept_ == FIT.coef[0]
    assert "0.56" in str(FIT.summary())

    # Large enough for the threads and the vector kernels; the dual proves the fit optimal.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300_000, 5))
    y = X.sum(axis=1) + rng.standard_t(3, len(X))
    fit = tf.quantile_regression(X, y)
    assert np.abs(fit.dual).max() <= 0.5 + 1e-9
    assert np.abs(fit.dual @ X).max() < 1e-6
    assert abs(fit.dual @ y - fit.loss) < 1e-9 * fit.loss
    assert tf.isotonic_regression([1, 3, 2, 4]).tolist() == [1, 2.5, 2.5, 4]


def fit_formula():
    fit = tf.rq("food ~ income", {"food": ENGEL.target, "income": ENGEL.data[:, 0]})
    assert np.allclose(fit.coef, FIT.coef)


def make_frame():
    assert len(FIT.summary().to_frame()) == 2


def plot_curve():
    axes = tf.isotonic_curve(ENGEL.data[:, 0], ENGEL.target).plot()
    assert axes.lines
    axes.figure.canvas.draw()


def fit_dask():
    import dask.dataframe as dd

    data = dd.from_dict({"x": ENGEL.data[:, 0], "y": ENGEL.target}, npartitions=3)
    fit = tf.quantile_regression(data[["x"]], data["y"])
    assert np.allclose(fit.coef, FIT.coef)
    assert np.allclose(fit.predict(data[["x"]]).compute(), FIT.predict(ENGEL.data))


FEATURES = {"dask": [fit_dask], "formula": [fit_formula, make_frame], "plot": [plot_curve]}


def check_missing(extra, feature):
    message = "it ran"
    try:
        feature()
    except ImportError as error:
        message = str(error)
    assert f'pip install ".[{extra}]"' in message, f"{feature.__name__}: {message}"


def main(extras):
    os.environ["MPLBACKEND"] = "agg"
    check_files()
    check_readme()
    check_core()
    for extra in extras:
        for feature in FEATURES[extra]:
            feature()
    if not extras:
        # Without Dask there is no collection to pass, so nothing can ask for its extra.
        for extra in FEATURES.keys() - {"dask"}:
            for feature in FEATURES[extra]:
                check_missing(extra, feature)


if __name__ == "__main__":
    main(sys.argv[1:])
