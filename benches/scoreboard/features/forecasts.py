"""Groups, gaps, windows, scores and conformal intervals, beside the fastest way with a peer."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from ..problem import Array
from .sample import Feature, Peer, Sample, calling

_LEVELS = np.arange(1, 20) / 20
_GROUP_ROWS = _WINDOW = 50
_FORMULA = "y ~ x0 + x1 + x2"
_CHUNK_ROWS = 250_000


def _simplex() -> Any:
    return import_module("pinball").get_solver("br").solve


def _grouped(d: Sample, library: str = "pandas") -> Any:
    frame = d.frame("pandas", with_y=True).assign(g=np.arange(len(d.y)) // _GROUP_ROWS)
    return frame if library == "pandas" else import_module("polars").from_pandas(frame)


def _by(d: Sample) -> Callable[[], Any]:
    return partial(tf.rq, _FORMULA, _grouped(d), by="g")


def _with_errors(d: Sample) -> Callable[[], object]:
    """A fit keeps its errors, so each call starts from a new one."""
    fit = _by(d)
    return lambda: fit().to_frame()


def _loop_over_groups(d: Sample) -> Callable[[], object]:
    frame, solve = _grouped(d).assign(one=1.0), _simplex()

    def call() -> object:
        X, y = frame[["one", "x0", "x1", "x2"]].to_numpy(), frame.y.to_numpy()
        return [solve(X[rows], y[rows], 0.5) for rows in frame.groupby("g").indices.values()]

    return call


def _with_gaps(d: Sample) -> tuple[Array, Array]:
    """Return times, and a response for each cell of a grid. A tenth of the values are missing."""
    cells = np.where(np.random.default_rng(0).random(len(d.y)) < 0.1, np.nan, d.y)
    return np.arange(_GROUP_ROWS, dtype=float), cells.reshape(_GROUP_ROWS, -1)


def _loop_over_cells(d: Sample) -> Callable[[], object]:
    (time, cells), solve = _with_gaps(d), _simplex()
    X, known = np.column_stack([np.ones(len(time)), time]), ~np.isnan(cells.T)
    return lambda: [solve(X[rows], y[rows], 0.5) for y, rows in zip(cells.T, known, strict=True)]


def _loop_over_windows(d: Sample) -> Callable[[], object]:
    X, solve = d.design()[:, :4].copy(), _simplex()
    windows = [slice(end - _WINDOW, end) for end in range(_WINDOW, len(X))]
    return lambda: [X[rows.stop] @ solve(X[rows], d.y[rows], 0.5).coefficients for rows in windows]


def _forecasts(d: Sample) -> tuple[Array, Array, Array]:
    return d.y, np.asarray(tf.quantile_regression(d.X, d.y, _LEVELS).predict(d.X)), _LEVELS


def _interval(level: float, d: Sample) -> tuple[Array, Array, Array, float]:
    y, quantiles, _ = _forecasts(d)
    return y, quantiles[:, 0].copy(), quantiles[:, -1].copy(), level


def _shares_below(d: Sample) -> Callable[[], object]:
    y, quantiles, _ = _forecasts(d)
    return lambda: (y[:, None] <= quantiles).mean(axis=0)


def _on_dask(d: Sample) -> Any:
    frame = d.frame("pandas", with_y=True).assign(g=d.labels % 5)
    return import_module("dask.dataframe").from_pandas(frame, chunksize=_CHUNK_ROWS)


def _collected(d: Sample) -> Callable[[], object]:
    """No peer fits on Dask, so this collects the frame, builds the design, and fits in memory."""
    frame, model = _on_dask(d), import_module("pyqreg").QuantReg

    def call() -> object:
        y, X = import_module("formulaic").model_matrix(_FORMULA + " + C(g)", frame.compute())
        fit = model(y.to_numpy(float)[:, 0], X.to_numpy(float))
        rng = np.random.default_rng(0)
        return fit.fit_ipm(0.5) if len(y) < 1000 else fit.fit_preproc_ipm(0.5, rng)

    return call


def _cross_conformal(d: Sample) -> Callable[[], object]:
    return lambda: tf.ConformalQuantileRegressor(cv=5).fit(d.X, d.y).predict_interval(d.X)


def _mapie(d: Sample) -> Callable[[], object]:
    """MAPIE's CV+ is around a mean, for which it gets least squares."""
    model = import_module("mapie.regression").CrossConformalRegressor
    return lambda: model(cv=5).fit_conformalize(d.X, d.y).predict_interval(d.X)


def _within_groups(d: Sample) -> Callable[[], object]:
    model, groups = tf.ConformalQuantileRegressor(), d.labels % 2
    return lambda: model.fit(d.X, d.y, groups=groups).predict_interval(d.X, groups=groups)


_GROUP_LOOP = {"pinball br": Peer(_loop_over_groups)}

FORECASTS = [
    Feature(f"by=, groups of {_GROUP_ROWS}, pandas", _by, _GROUP_LOOP),
    Feature(
        f"by=, groups of {_GROUP_ROWS}, polars",
        lambda d: partial(tf.rq, _FORMULA, _grouped(d, "polars"), by="g"),
        _GROUP_LOOP,
    ),
    Feature("by=, predictions", lambda d: partial(_by(d)().predict, _grouped(d))),
    Feature("by=, fit and frame with errors", _with_errors, most_rows=1e4),
    Feature(
        f"gaps, cells of {_GROUP_ROWS}",
        calling("taufit", "quantile_regression_many", _with_gaps, missing="drop"),
        {"pinball br": Peer(_loop_over_cells)},
    ),
    Feature(
        f"rolling, window of {_WINDOW}",
        lambda d: partial(tf.rolling_quantile_regression, d.X[:, :3].copy(), d.y, window=_WINDOW),
        {"pinball br": Peer(_loop_over_windows, 1e4)},
    ),
    Feature(
        f"rolling, window of {_WINDOW}, formula",
        lambda d: partial(tf.rolling_quantile_regression, _FORMULA, _grouped(d), window=_WINDOW),
        {"pinball br": Peer(_loop_over_windows, 1e4)},
    ),
    Feature(
        "CRPS, 19 levels",
        calling("taufit", "crps", _forecasts),
        {"scoringrules": Peer(calling("scoringrules", "crps_quantile", _forecasts))},
    ),
    Feature(
        "interval score",
        calling("taufit", "interval_score", partial(_interval, 0.9)),
        {"scoringrules": Peer(calling("scoringrules", "interval_score", partial(_interval, 0.1)))},
    ),
    Feature(
        "coverage, 19 levels",
        calling("taufit", "coverage", _forecasts),
        {"NumPy": Peer(_shares_below)},
    ),
    Feature("PIT, 19 levels", calling("taufit", "pit", _forecasts)),
    Feature(
        "formula on Dask",
        lambda d: partial(tf.rq, _FORMULA + " + C(g)", _on_dask(d), progress=False),
        {"collected, pyqreg2": Peer(_collected)},
    ),
    Feature("LazyFrame", lambda d: partial(tf.rq, _FORMULA, _grouped(d, "polars").lazy())),
    Feature("conformal, 5 folds", _cross_conformal, {"MAPIE": Peer(_mapie, 1e4)}),
    Feature("conformal, within groups", _within_groups),
]
