"""Every public feature as one call on real data, with the peers that do the same work."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from .problem import Array, Problem
from .real_data import earnings, young_women

# Prepares a call outside the time.
Prepare = Callable[[Any], Callable[[], object]]

_LEVELS = np.arange(1, 20) / 20
_GROUP_ROWS = 50
_RESPONSES = 20
_DRAWS = 50
_L1 = 0.01
_TREES: dict[str, Any] = {
    "n_estimators": 10,
    "min_samples_leaf": 10,
    "n_jobs": -1,
    "random_state": 0,
}


@dataclass(frozen=True, eq=False)
class Sample(Problem):
    """Rows of a data set, with a column of labels for groups and clusters."""

    labels: Array = field(default_factory=lambda: np.empty(0))

    @property
    def x(self) -> Array:
        """The first column, for features that take only one."""
        return self.X[:, 0].copy()

    @property
    def rising(self) -> Array:
        """The response in the order of ``x``."""
        return self.y[np.argsort(self.x, kind="stable")]

    @property
    def positive(self) -> Array:
        """Weights between 0.5 and 2."""
        return np.random.default_rng(1).uniform(0.5, 2, len(self.y))

    @property
    def observed(self) -> Any:
        """Which rows count as events: about three in four."""
        return np.arange(len(self.y)) % 4 > 0

    def frame(self, library: str, with_y: bool = False) -> Any:
        """Return X as a pandas or polars frame."""
        columns = {f"x{index}": column.copy() for index, column in enumerate(self.X.T)}
        return import_module(library).DataFrame(columns | ({"y": self.y} if with_y else {}))

    def fit(self, columns: int | None = None) -> tf.QuantileFit:
        """Return the median regression on the first columns."""
        return tf.quantile_regression(self.X[:, :columns], self.y)


def _resampled(X: Array, y: Array, rows: int) -> tuple[Array, Array]:
    """Draw rows, and round them to float32 so that every interface has the same optimum."""
    chosen = np.random.default_rng(0).choice(len(y), rows, replace=rows > len(y))
    return X[chosen].astype(np.float32).astype(float), y[chosen].astype(np.float32).astype(float)


def earnings_sample(rows: int) -> Sample:
    """Return the data for the interfaces."""
    return Sample(*_resampled(*earnings(), rows))


def panel_sample(rows: int) -> Sample:
    """Return the data for the other features. Women are pooled to labels of 10 rows or more."""
    X, y = _resampled(*young_women(), rows)
    return Sample(X[:, :-1].copy(), y, labels=X[:, -1] % (rows // 10))


@dataclass(frozen=True)
class Peer:
    """A call in Python, or an R expression in ``X``, ``y`` and ``labels``, and its sizes."""

    call: Prepare | str
    most_rows: float = math.inf
    least_rows: float = 0


@dataclass(frozen=True)
class Feature:
    """Our call and its peers. If ``solves`` is given, our answer's loss is checked on that."""

    name: str
    ours: Prepare
    peers: Mapping[str, Peer] = field(default_factory=dict)
    most_rows: float = math.inf
    solves: Callable[[Sample], Problem] | None = None


def _at(tau: float, data: Sample) -> Problem:
    return Problem(data.X, data.y, tau)


def _weighted(data: Sample) -> Problem:
    return Problem(data.X, data.y, weights=data.positive)


def _scaled(problem: Problem) -> tuple[Array, Array]:
    """Return the design and y with any weights multiplied in, for solvers that take none."""
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    return problem.design() * weights[:, None], problem.y * weights


def _from_frame(library: str, data: Sample) -> Callable[[], object]:
    """Time pyqreg2 with the conversion of a frame, which costs as much as its fit on few rows."""
    frame, model, ones = data.frame(library), import_module("pyqreg").QuantReg, np.ones(len(data.y))
    return lambda: model(data.y, np.column_stack([ones, frame.to_numpy()])).fit_ipm(0.5)


def _solvers(solves: Callable[[Sample], Problem]) -> dict[str, Peer]:
    def pinball(method: str, data: Sample) -> Callable[[], object]:
        problem, solver = solves(data), import_module("pinball").get_solver(method)
        X, y = _scaled(problem)
        return lambda: solver.solve(X, y, problem.tau).coefficients

    def pyqreg(data: Sample) -> Callable[[], object]:
        problem, model = solves(data), import_module("pyqreg").QuantReg
        (X, y), rng = _scaled(problem), np.random.default_rng(0)
        if len(y) < 1000:
            return lambda: model(y, X).fit_ipm(problem.tau)
        return lambda: model(y, X).fit_preproc_ipm(problem.tau, rng)

    return {
        "pinball br": Peer(partial(pinball, "br"), 100),
        "pinball pfn": Peer(partial(pinball, "pfn"), least_rows=1000),
        "pyqreg2": Peer(pyqreg),
    }


def _function(
    convert: Callable[[Sample], Any], solves: Callable[[Sample], Problem], data: Sample
) -> Callable[[], object]:
    X, problem = convert(data), solves(data)
    return lambda: tf.quantile_regression(X, data.y, problem.tau, weights=problem.weights).coef


def _estimator(convert: Callable[[Sample], Any], data: Sample) -> Callable[[], object]:
    X = convert(data)

    def call() -> Array:
        model = tf.QuantileRegressor().fit(X, data.y)
        return np.append(model.intercept_, model.coef_)

    return call


def _pinball_estimator(convert: Callable[[Sample], Any], data: Sample) -> Callable[[], object]:
    model = import_module("pinball").QuantileRegressor
    return partial(model(method="br" if len(data.y) < 1000 else "pfn").fit, convert(data), data.y)


def _formula(library: str, data: Sample) -> Callable[[], object]:
    frame = data.frame(library, with_y=True)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return lambda: tf.rq(formula, frame).coef


def _in_r(template: str, most_rows: float = 1e4) -> dict[str, Peer]:
    """Give R its simplex on few rows and its preprocessing on many."""
    return {
        "R br": Peer(template.replace("METHOD", "'br'"), 100),
        "R pfn": Peer(template.replace("METHOD", "'pfn'"), most_rows, 1000),
    }


_MEDIAN = partial(_at, 0.5)
_MEDIAN_SOLVERS = _solvers(_MEDIAN)
_LAYOUTS: dict[str, Callable[[Sample], Any]] = {
    "C order": lambda d: d.X,
    "F order": lambda d: np.asfortranarray(d.X),
    "float32": lambda d: d.X.astype(np.float32),
    "pandas": lambda d: d.frame("pandas"),
    "polars": lambda d: d.frame("polars"),
}
_VARIANTS: dict[str, Callable[[Sample], Problem]] = {
    "weights": _weighted,
    "tau 0.005": partial(_at, 0.005),
    "tau 0.995": partial(_at, 0.995),
}


def _for_layout(name: str) -> dict[str, Peer]:
    if name not in ("pandas", "polars"):
        return _MEDIAN_SOLVERS
    large = {name: replace(peer, least_rows=1000) for name, peer in _MEDIAN_SOLVERS.items()}
    return large | {"pyqreg2 ipm": Peer(partial(_from_frame, name), 100)}


INTERFACES = [
    *(
        Feature(name, partial(_function, convert, _MEDIAN), _for_layout(name), solves=_MEDIAN)
        for name, convert in _LAYOUTS.items()
    ),
    *(
        Feature(name, partial(_function, lambda d: d.X, solves), _solvers(solves), solves=solves)
        for name, solves in _VARIANTS.items()
    ),
    *(
        Feature(
            f"estimator, {name}",
            partial(_estimator, _LAYOUTS[name]),
            {"pinball estimator": Peer(partial(_pinball_estimator, _LAYOUTS[name]))},
            solves=_MEDIAN,
        )
        for name in ("C order", "pandas")
    ),
    *(
        Feature(
            f"formula, {library}",
            partial(_formula, library),
            _in_r("rq(y ~ ., data = frame, method = METHOD)", math.inf),
            solves=_MEDIAN,
        )
        for library in ("pandas", "polars")
    ),
    Feature(
        "sparse",
        partial(_function, lambda d: import_module("scipy.sparse").csr_array(d.X), _MEDIAN),
        {"R sfn": Peer("rq.fit.sfn(sparse, y)", 1e4)},
        solves=_MEDIAN,
    ),
]


def _on_rows(function: Callable[..., object], *arguments: object, **options: object) -> Prepare:
    return lambda d: partial(function, d.X, d.y, *arguments, **options)


def _summary(se: str) -> Feature:
    peers = {"R": Peer(f"summary(fit, se = '{se}')", 100 if se == "rank" else 1e4)}
    return Feature(f"summary, {se}", lambda d: partial(d.fit().summary, se), peers)


def _censored(method: str, in_r: str | None) -> Feature:
    def prepare(d: Sample) -> Callable[[], object]:
        fit = partial(tf.censored_quantile_regression, d.X, method=method)
        if method in ("powell", "three-step"):
            return partial(fit, np.minimum(d.y, 2), upper=2)
        return partial(fit, d.y, _LEVELS if in_r else 0.5, event=d.observed)

    response = "survival::Surv(y, (seq_along(y) - 1) %% 4 > 0)"
    if method == "powell":
        response = "Curv(pmin(y, 2), rep(2, length(y)), ctype = 'right')"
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


def _tree_edges(d: Sample) -> Any:
    children = np.arange(1, len(d.y))
    return np.column_stack([(children - 1) // 2, children])


def _calling(module: str, name: str, arguments: Callable[[Sample], Any], **options: Any) -> Prepare:
    return lambda d: partial(getattr(import_module(module), name), *arguments(d), **options)


_SKLEARN_ISOTONIC = {"scikit-learn": Peer(partial(_isotonic_fit, "sklearn.isotonic"))}
_SCIPY = {"SciPy": Peer(_calling("scipy.optimize", "isotonic_regression", lambda d: [d.rising]))}

FEATURES = [
    Feature(
        "predict",
        lambda d: partial(tf.QuantileRegressor().fit(d.X, d.y).predict, d.X),
        {"scikit-learn": Peer(_linear_prediction)},
    ),
    Feature(
        "19 levels",
        _on_rows(tf.quantile_regression, _LEVELS),
        {
            "R br": Peer("lapply(1:19 / 20, function(tau) rq.fit.br(X, y, tau))", 100),
            "R pfnb": Peer("rq.fit.pfnb(X, y, 1:19 / 20)", 1e4, 1000),
        },
    ),
    Feature(
        "19 levels, non-crossing",
        _on_rows(tf.quantile_regression, _LEVELS, noncrossing=True),
        most_rows=1e4,
    ),
    Feature(
        "process", _on_rows(tf.quantile_process), {"R": Peer("rq.fit.br(named, y, -1)", 100)}, 1e4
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
        lambda d: partial(tf.nested_test, d.fit(5), d.fit()),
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
        lambda d: partial(tf.QuantileRegressorCV().fit, d.X, d.y),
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
        lambda d: partial(tf.quantile_regression, d.X, d.y, absorb=d.labels),
        {"R sfn": Peer("rq.fit.sfn(effects, y, control = list(tmpmax = 1e6))", 1e4)},
    ),
    Feature(
        "spline",
        lambda d: partial(tf.quantile_spline, d.x, d.y, penalty=1),
        {"R rqss": Peer("rqss(y ~ qss(X1, lambda = 1), data = frame)", 1e4)},
    ),
    _censored("powell", "Powell"),
    _censored("three-step", None),
    _censored("portnoy", "Portnoy"),
    _censored("peng-huang", "PengHuang"),
    _censored("wang-wang", None),
    Feature("Bayesian", _on_rows(tf.bayesian_quantile_regression, seed=0), most_rows=1e4),
    Feature("efficient", _on_rows(tf.efficient_quantile_regression)),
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
                _calling("sklearn.metrics", "mean_pinball_loss", lambda d: [d.y, d.x])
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
        lambda d: partial(tf.isotonic_regression, d.rising, loss="quantile", tau=0.5),
        {
            "model-diagnostics": Peer(
                _calling(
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
        lambda d: partial(tf.isotonic_curve, d.x, d.y, centered=True),
        _SKLEARN_ISOTONIC,
    ),
    Feature("unimodal", lambda d: partial(tf.unimodal_regression, d.rising)),
    Feature("dose response", lambda d: partial(tf.dose_response, d.x.round(), d.y > 1.7)),
    Feature(
        "isotonic grid",
        lambda d: partial(tf.isotonic_regression_grid, d.rising.reshape(math.isqrt(len(d.y)), -1)),
        {"R biviso": Peer("Iso::biviso(grid)", 100)},
    ),
    Feature(
        "isotonic tree",
        lambda d: partial(tf.isotonic_regression_dag, d.rising, _tree_edges(d)),
        most_rows=1e4,
    ),
    Feature("isotonic surface", lambda d: partial(tf.isotonic_surface, d.X[:, :2].copy(), d.y)),
]

# What the R expressions may use. Each is made on first use, in an untimed call.
R_SETUP = f"""
delayedAssign('frame', data.frame(X[, -1], y = y))
delayedAssign('fit', rq(y ~ ., data = frame, method = if (nrow(X) < 1000) 'br' else 'fn'))
delayedAssign('smaller', rq(y ~ X1 + X2 + X3 + X4 + X5, data = frame, method = fit$method))
delayedAssign('named', `colnames<-`(X, seq_len(ncol(X))))
delayedAssign('sparse', SparseM::as.matrix.csr(X))
delayedAssign('dummies', outer(labels, unique(labels), '=='))
delayedAssign('effects', SparseM::as.matrix.csr(cbind(X[, -1], dummies)))
rolled <- function(shift) y[(seq_along(y) - 1 - shift) %% nrow(X) + 1]
delayedAssign('responses', sapply(1:{_RESPONSES} - 1, rolled))
delayedAssign('grid', matrix(y[order(X[, 2])], sqrt(nrow(X)), byrow = TRUE))
"""
