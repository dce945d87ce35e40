"""The other features, with the peers that do the same work."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from ..problem import Array
from .sample import Feature, Peer, Prepare, Sample, calling

_LEVELS = np.arange(1, 20) / 20
_GROUP_ROWS = 50
_RESPONSES = 20
_DRAWS = 50
_L1 = 0.01
_UNCENSORED = 0.75
_TREES: dict[str, Any] = {
    "n_estimators": 10,
    "min_samples_leaf": 10,
    "n_jobs": -1,
    "random_state": 0,
}


def _on_rows(function: Callable[..., object], **options: object) -> Prepare:
    return lambda d: partial(function, d.X, d.y, **d.options | options)


def _with_factor(formula: str, d: Sample) -> Callable[[], object]:
    frame = d.frame("pandas", with_y=True).assign(g=d.labels)
    return lambda: tf.rq(formula, frame, **d.options).summary()


def _bend(x: Array, level: float, slope: float) -> Array:
    return np.asarray(level + np.arcsinh(slope * x))


def _instrumented(d: Sample) -> Callable[[], object]:
    instrument = d.x + d.x.std() * np.random.default_rng(2).standard_normal(len(d.y))
    parts = {"endogenous": d.x, "instruments": instrument}
    return partial(tf.iv_quantile_regression, d.X[:, 1:].copy(), d.y, **parts, **d.options)


def _summary(se: str) -> Feature:
    peers = {"R": Peer(f"summary(fit, se = '{se}')", 100 if se == "rank" else 1e4)}
    return Feature(f"summary, {se}", lambda d: partial(d.fit().summary, se), peers)


def _censored(method: str, in_r: str | None) -> Feature:
    def prepare(d: Sample) -> Callable[[], object]:
        fit = partial(tf.censored_quantile_regression, d.X, method=method, weights=d.weights)
        if method in ("powell", "three-step"):
            upper = np.quantile(d.y, _UNCENSORED)
            return partial(fit, np.minimum(d.y, upper), d.tau, upper=upper)
        return partial(fit, d.y, _LEVELS if in_r else d.tau, event=d.observed)

    response = "survival::Surv(y, (seq_along(y) - 1) %% 4 > 0)"
    if method == "powell":
        response = "Curv(pmin(y, upper), rep(upper, length(y)), ctype = 'right')"
    call = f"crq({response} ~ X[, -1], taus = 0.5, method = '{in_r}')"
    peers = {"R crq": Peer(call, 100)} if in_r else {}
    return Feature(f"censored, {method}", prepare, peers, 1e4)


def _groups(d: Sample) -> Any:
    return np.arange(len(d.y)) // _GROUP_ROWS


def _loop_over_groups(d: Sample) -> Callable[[], object]:
    solve, count = import_module("pinball").get_solver("br").solve, len(d.y) // _GROUP_ROWS
    groups = list(zip(np.split(d.design()[:, :4].copy(), count), np.split(d.y, count), strict=True))
    return lambda: [solve(X, y, 0.5) for X, y in groups]


def _responses(d: Sample) -> Array:
    return np.column_stack([np.roll(d.y, shift) for shift in range(_RESPONSES)])


def _fitted_levels(d: Sample) -> Array:
    return np.asarray(tf.quantile_regression(d.X, d.y, _LEVELS).predict(d.X, rearrange=False))


def _forest(name: str, prepare: Callable[[Any, Sample], Callable[[], object]]) -> Feature:
    def peer(d: Sample) -> Callable[[], object]:
        return prepare(import_module("quantile_forest").RandomForestQuantileRegressor(**_TREES), d)

    def ours(d: Sample) -> Callable[[], object]:
        return prepare(tf.QuantileForestRegressor(**_TREES), d)

    return Feature(f"forest, {name}", ours, {"quantile-forest": Peer(peer)}, 1e4)


def _linear_prediction(d: Sample) -> Callable[[], object]:
    model = import_module("sklearn.linear_model").LinearRegression().fit(d.X, d.y)
    return partial(model.predict, d.X)


def _isotonic_fit(module: str, d: Sample) -> Callable[[], Any]:
    return partial(import_module(module).IsotonicRegression(out_of_bounds="clip").fit, d.x, d.y)


def _isotonic_prediction(module: str, d: Sample) -> Callable[[], object]:
    return partial(_isotonic_fit(module, d)().predict, d.x)


def _square(values: Array) -> Array:
    side = math.isqrt(len(values))
    return values[: side * side].reshape(side, side)


def _tree_edges(d: Sample) -> Any:
    children = np.arange(1, len(d.y))
    return np.column_stack([(children - 1) // 2, children])


_SKLEARN_ISOTONIC = {"scikit-learn": Peer(partial(_isotonic_fit, "sklearn.isotonic"))}
_SCIPY = {"SciPy": Peer(calling("scipy.optimize", "isotonic_regression", lambda d: [d.rising]))}

FEATURES = [
    Feature(
        "predict",
        lambda d: partial(tf.QuantileRegressor().fit(d.X, d.y).predict, d.X),
        {"scikit-learn": Peer(_linear_prediction)},
    ),
    Feature("one level", _on_rows(tf.quantile_regression)),
    Feature(
        "19 levels",
        _on_rows(tf.quantile_regression, tau=_LEVELS),
        {
            "R br": Peer("lapply(1:19 / 20, function(tau) rq.fit.br(X, y, tau))", 100),
            "R pfnb": Peer("rq.fit.pfnb(X, y, 1:19 / 20)", 1e4, 1000),
        },
    ),
    Feature(
        "19 levels, non-crossing",
        _on_rows(tf.quantile_regression, tau=_LEVELS, noncrossing=True),
        most_rows=1e4,
    ),
    Feature(
        "process",
        lambda d: partial(tf.quantile_process, d.X, d.y, weights=d.weights),
        {"R": Peer("rq.fit.br(named, y, -1)", 100)},
        1e4,
    ),
    Feature(
        f"groups of {_GROUP_ROWS} x 4",
        lambda d: partial(tf.quantile_regression_many, d.X[:, :3].copy(), d.y, groups=_groups(d)),
        {"pinball br": Peer(_loop_over_groups)},
    ),
    Feature(
        f"{_RESPONSES} responses",
        lambda d: partial(tf.quantile_regression_many, d.X, _responses(d)),
        {"R rqs.fit": Peer("rqs.fit(X, responses)", 100)},
    ),
    *map(_summary, ("iid", "nid", "ker", "rank")),
    Feature("summary, default", lambda d: d.fit().summary),
    Feature("summary, clusters", lambda d: partial(d.fit().summary, cluster=d.labels)),
    Feature(
        f"bootstrap, {_DRAWS} draws",
        lambda d: partial(d.fit().bootstrap, _DRAWS, seed=0),
        {
            "R wxy": Peer(f"boot.rq(X, y, R = {_DRAWS}, bsmethod = 'wxy')", 100),
            "R pwxy": Peer(f"boot.rq.pwxy(X, y, 0.5, coef(fit), R = {_DRAWS})", 1e4, 1000),
        },
    ),
    Feature(
        "nested test",
        lambda d: partial(tf.nested_test, d.fit((d.X.shape[1] + 1) // 2), d.fit()),
        {"R anova": Peer("anova(fit, smaller)", 1e4)},
    ),
    Feature(
        "lasso",
        _on_rows(tf.quantile_regression, l1=_L1),
        {"R": Peer(f"rq.fit.lasso(X, y, lambda = c(0, rep({2 * _L1} * nrow(X), 9)))", 1e4)},
    ),
    Feature("lasso path", _on_rows(tf.lasso_path), most_rows=1e4),
    Feature(
        "lasso, cross-validated",
        lambda d: partial(tf.QuantileRegressorCV(d.tau).fit, d.X, d.y, d.weights),
        most_rows=1e4,
    ),
    Feature(
        "pivotal penalty",
        lambda d: partial(tf.pivotal_penalty, d.X),
        {"R": Peer("LassoLambdaHat(X, R = 1000)", 100)},
        1e4,
    ),
    Feature(
        "bounds",
        _on_rows(tf.quantile_regression, bounds=import_module("scipy.optimize").Bounds(0, np.inf)),
        {"R fnc": Peer("rq.fit.fnc(X, y, diag(10)[-1, ], rep(0, 9))", 1e4)},
    ),
    Feature(
        "fixed effects",
        lambda d: partial(tf.quantile_regression, d.X, d.y, absorb=d.labels, **d.options),
        {"R sfn": Peer("rq.fit.sfn(effects, y, control = list(tmpmax = 1e6))", 1e4)},
    ),
    Feature("factor, with summary", partial(_with_factor, "y ~ x0 + x1 + C(g)"), most_rows=1e4),
    Feature(
        "spline, penalty chosen",
        lambda d: partial(tf.quantile_spline, d.x, d.y, **d.options),
        most_rows=1e4,
    ),
    Feature(
        "spline",
        lambda d: partial(tf.quantile_spline, d.x, d.y, penalty=1, **d.options),
        {"R rqss": Peer("rqss(y ~ qss(X1, lambda = 1), data = frame)", 1e4)},
    ),
    _censored("powell", "Powell"),
    _censored("three-step", None),
    _censored("portnoy", "Portnoy"),
    _censored("peng-huang", "PengHuang"),
    _censored("wang-wang", None),
    Feature("Bayesian", _on_rows(tf.bayesian_quantile_regression, seed=0), most_rows=1e4),
    Feature("efficient", _on_rows(tf.efficient_quantile_regression)),
    Feature("location-scale", _on_rows(tf.location_scale_quantile_regression)),
    Feature("unconditional", _on_rows(tf.unconditional_quantile_regression)),
    Feature("lasso, SCAD", _on_rows(tf.quantile_regression, l1=_L1, penalty="scad")),
    Feature("additive", partial(_with_factor, "y ~ s(x0) + s(x1)"), most_rows=1e4),
    Feature(
        "nonlinear",
        lambda d: partial(tf.nonlinear_quantile_regression, _bend, d.x, d.y, **d.options),
    ),
    Feature("instruments", _instrumented),
    Feature(
        "decomposition",
        lambda d: partial(tf.decompose, d.X, d.y, by=d.observed, weights=d.weights, draws=0),
        most_rows=1e4,
    ),
    _forest("fit", lambda model, d: partial(model.fit, d.X, d.y)),
    _forest("predict", lambda model, d: partial(model.fit(d.X, d.y).predict, d.X)),
    Feature("conformal", lambda d: partial(tf.ConformalQuantileRegressor().fit, d.X, d.y)),
    Feature(
        "sample quantile",
        lambda d: partial(tf.quantile, d.y, 0.9),
        {"NumPy": Peer(lambda d: partial(np.quantile, d.y, 0.9, method="inverted_cdf"))},
    ),
    Feature(
        "pinball loss",
        lambda d: partial(tf.pinball_loss, d.y, d.x, 0.5),
        {
            "scikit-learn": Peer(
                calling("sklearn.metrics", "mean_pinball_loss", lambda d: [d.y, d.x])
            )
        },
    ),
    Feature(
        "rearrange 19 levels",
        lambda d: partial(tf.rearrange, _fitted_levels(d)),
        {"NumPy sort": Peer(lambda d: partial(np.sort, _fitted_levels(d)))},
    ),
    Feature("isotonic, in order", lambda d: partial(tf.isotonic_regression, d.rising), _SCIPY),
    Feature(
        "isotonic, median",
        lambda d: partial(tf.isotonic_regression, d.rising, loss="quantile", **d.options),
        {
            "model-diagnostics": Peer(
                calling(
                    "model_diagnostics._utils.isotonic",
                    "isotonic_regression",
                    lambda d: [d.rising],
                    functional="median",
                ),
                1e4,
            )
        },
    ),
    Feature("isotonic estimator", partial(_isotonic_fit, "taufit"), _SKLEARN_ISOTONIC),
    Feature(
        "isotonic prediction",
        partial(_isotonic_prediction, "taufit"),
        {"scikit-learn": Peer(partial(_isotonic_prediction, "sklearn.isotonic"))},
    ),
    Feature(
        "centered isotonic curve",
        lambda d: partial(tf.isotonic_curve, d.x, d.y, weights=d.weights, centered=True),
        _SKLEARN_ISOTONIC,
    ),
    Feature("unimodal", lambda d: partial(tf.unimodal_regression, d.rising)),
    Feature("dose response", lambda d: partial(tf.dose_response, d.x.round(), d.y > 1.7)),
    Feature(
        "isotonic grid",
        lambda d: partial(tf.isotonic_regression_grid, _square(d.rising)),
        {"R biviso": Peer("Iso::biviso(grid)", 100)},
    ),
    Feature(
        "isotonic tree",
        lambda d: partial(tf.isotonic_regression_dag, d.rising, _tree_edges(d)),
        most_rows=1e4,
    ),
    Feature(
        "isotonic surface",
        lambda d: partial(tf.isotonic_surface, d.X[:, :2].copy(), d.y, weights=d.weights),
    ),
]

# What the R expressions may use. Each is made on first use, in an untimed call.
R_SETUP = f"""
delayedAssign('frame', data.frame(X[, -1], y = y))
delayedAssign('fit', rq(y ~ ., data = frame, method = if (nrow(X) < 1000) 'br' else 'fn'))
delayedAssign('smaller', rq(y ~ X1 + X2 + X3 + X4 + X5, data = frame, method = fit$method))
delayedAssign('upper', unname(quantile(y, {_UNCENSORED})))
delayedAssign('named', `colnames<-`(X, seq_len(ncol(X))))
delayedAssign('sparse', SparseM::as.matrix.csr(X))
delayedAssign('dummies', outer(labels, unique(labels), '=='))
delayedAssign('effects', SparseM::as.matrix.csr(cbind(X[, -1], dummies)))
rolled <- function(shift) y[(seq_along(y) - 1 - shift) %% nrow(X) + 1]
delayedAssign('responses', sapply(1:{_RESPONSES} - 1, rolled))
delayedAssign('grid', matrix(y[order(X[, 2])], sqrt(nrow(X)), byrow = TRUE))
"""
