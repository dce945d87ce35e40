"""One call of every public feature: ``FEATURES[name] = (usual rows, call)``.

A call takes a `Sample` and returns an array.
"""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds

import taufit as tf
from support import noisy_plane, tied_counts

DECILES = np.arange(1, 10) / 10


class Sample:
    def __init__(self, n, threads=1, tied=False):
        self.X, self.y = (tied_counts if tied else noisy_plane)(n, 4)
        self.n, self.x, self.threads = n, self.X[:, 0], threads

    @cached_property
    def labels(self):
        return np.arange(self.n) % (1 + self.n // 50)

    @cached_property
    def frame(self):
        return {"y": self.y, "x": self.x, "z": self.X[:, 1], "g": np.arange(self.n) % 5}

    def on(self, function, *arguments, **options):
        return function(*arguments, threads=self.threads, **options)

    def fit(self, tau=0.5, function=tf.quantile_regression, **options):
        return self.on(function, self.X, self.y, tau, **options)

    def top_coded(self, method):
        y, options = np.minimum(self.y, 2), {"upper": 2, "method": method}
        return self.on(tf.censored_quantile_regression, self.X, y, **options).coef

    def survival(self, method):
        end = 3 + self.y[::-1]
        y, options = np.minimum(self.y, end), {"event": self.y <= end, "method": method}
        return self.on(tf.censored_quantile_regression, self.X, y, 0.3, **options).coef

    def isotonic(self, x=None, **options):
        return self.on(tf.isotonic_regression, self.y, x, **options)

    def bayesian(self, **options):
        options |= {"seed": 0, "chains": 2, "draws": 10, "warmup": 10, "thin": 1}
        return self.fit(0.5, tf.bayesian_quantile_regression, **options).draws

    def forest(self):
        model = tf.QuantileForestRegressor(DECILES, n_estimators=2, max_depth=6, random_state=0)
        return model.set_params(n_jobs=self.threads).fit(self.X, self.y).predict(self.X[:1000])

    def conformal(self):
        model = tf.ConformalQuantileRegressor(random_state=0).fit(self.X, self.y)
        return model.predict_interval(self.X)[0]

    def nonlinear(self):
        def curve(x, a, b):
            return a + np.sinh(b * x)

        y = self.y + np.sinh(self.x)
        return self.on(tf.nonlinear_quantile_regression, curve, self.x, y).coef

    def rolling(self):
        return self.fit(0.5, tf.rolling_quantile_regression, window=min(100, self.n // 2)).forecast

    def instrumented(self):
        parts = {"endogenous": self.x, "instruments": self.x + self.x[::-1]}
        return self.on(tf.iv_quantile_regression, self.X[:, 1:], self.y, **parts).coef

    def cross_conformal(self):
        model = tf.ConformalQuantileRegressor(cv=3, random_state=0).fit(self.X, self.y)
        return model.predict_interval(self.X)[0]

    def calibrated(self):
        return tf.CalibratedClassifier(cv=2).fit(self.X, self.y > 1).predict_proba(self.X)

    def distribution(self):
        law = self.on(tf.isotonic_distribution, self.x, self.y)
        return np.c_[self.on(law.crps, self.x, self.y), self.on(law.quantile, self.x, 0.9)]

    def scored(self, function):
        return function(self.y, self.X, [0.2, 0.4, 0.6, 0.8])

    def tree(self):
        nodes = np.arange(1, self.n)
        return self.on(tf.isotonic_regression_dag, self.y, np.c_[nodes // 2, nodes])

    def trial(self):
        trial = tf.dose_response(np.arange(self.n), self.y > 0, np.ones(self.n))
        return trial.interval([1, 2])[0]


FEATURES = {
    "auto": (1_000_000, lambda s: s.fit().dual),
    "br": (100_000, lambda s: s.fit(method="br").coef),
    "fn": (100_000, lambda s: s.fit(method="fn").coef),
    "pfn": (1_000_000, lambda s: s.fit(method="pfn", weights=abs(s.x)).coef),
    "grid": (300_000, lambda s: s.fit(DECILES).predict(s.X)),
    "start": (1_000_000, lambda s: s.fit(start=np.zeros(5)).residuals),
    "formula": (300_000, lambda s: s.on(tf.rq, "y ~ x * z + C(g)", s.frame).coef),
    "summary": (300_000, lambda s: s.fit().summary().cov),
    "cluster": (300_000, lambda s: s.fit().summary(se="ker", cluster=s.labels).cov),
    "rank": (5000, lambda s: s.fit().summary(se="rank").lower),
    "bootstrap": (100_000, lambda s: s.fit().bootstrap(10, seed=0).draws),
    "groups": (300_000, lambda s: s.fit(0.5, tf.quantile_regression_many, groups=s.labels).coef),
    "responses": (300_000, lambda s: s.on(tf.quantile_regression_many, s.y, s.X).coef),
    "process": (20_000, lambda s: s.on(tf.quantile_process, s.X, s.y).coef),
    "sparse": (50_000, lambda s: s.on(tf.quantile_regression, sp.csr_array(s.X.copy()), s.y).coef),
    "absorb": (50_000, lambda s: s.fit(absorb=s.labels).coef),
    "l1": (300_000, lambda s: s.fit(l1=0.01).coef),
    "bounds": (300_000, lambda s: s.fit(bounds=Bounds(0, 0.9)).coef),
    "path": (100_000, lambda s: s.fit(0.5, tf.lasso_path, l1=[0.1, 0.03, 0.01]).coef),
    "cv": (20_000, lambda s: tf.QuantileRegressorCV(alphas=3, cv=2).fit(s.X, s.y).coef_),
    "pivotal": (20_000, lambda s: tf.pivotal_penalty(s.X)),
    "noncrossing": (50_000, lambda s: s.fit([0.5, 0.501], noncrossing=True).coef),
    "spline": (10_000, lambda s: s.on(tf.quantile_spline, s.x, s.y, penalty=10).values),
    "nonlinear": (50_000, Sample.nonlinear),
    "powell": (100_000, lambda s: s.top_coded("powell")),
    "three-step": (100_000, lambda s: s.top_coded("three-step")),
    "portnoy": (50_000, lambda s: s.survival("portnoy")),
    "peng-huang": (50_000, lambda s: s.survival("peng-huang")),
    "wang-wang": (2000, lambda s: s.survival("wang-wang")),
    "laplace": (100_000, lambda s: s.bayesian()),
    "empirical": (5000, lambda s: s.bayesian(likelihood="empirical")),
    "efficient": (300_000, lambda s: s.fit(0.5, tf.efficient_quantile_regression).coef),
    "decompose": (
        5000,
        lambda s: s.fit(DECILES, tf.decompose, by=np.arange(s.n) % 2, draws=5, seed=0).std_err,
    ),
    "forest": (50_000, Sample.forest),
    "conformal": (300_000, Sample.conformal),
    "quantile": (1_000_000, lambda s: tf.quantile(s.y, DECILES, weights=abs(s.x))),
    "pinball": (1_000_000, lambda s: tf.pinball_loss(s.y, s.x, 0.5, gradient=True)[1]),
    "rearrange": (1_000_000, lambda s: tf.rearrange(s.X)),
    "isotonic": (1_000_000, lambda s: s.isotonic(s.x)),
    "isotonic quantile": (500_000, lambda s: s.isotonic(loss="quantile", tau=0.9)),
    "isotonic max": (500_000, lambda s: s.isotonic(loss="max", weights=abs(s.x))),
    "isotonic groups": (500_000, lambda s: s.isotonic(groups=s.labels)),
    "unimodal": (1_000_000, lambda s: s.on(tf.unimodal_regression, s.y)),
    "curve": (500_000, lambda s: tf.isotonic_curve(s.x, s.y, centered=True)(s.x)),
    "dose": (1000, Sample.trial),
    "isotonic grid": (100_000, lambda s: s.on(tf.isotonic_regression_grid, s.y.reshape(-1, 10))),
    "surface": (20_000, lambda s: s.on(tf.isotonic_surface, s.X[:, :2], s.y)(s.X[:10, :2])),
    "graph": (100_000, Sample.tree),
    "scad": (100_000, lambda s: s.fit(l1=0.01, penalty="scad").coef),
    "additive": (10_000, lambda s: s.on(tf.rq, "y ~ s(x) + z", s.frame).coef),
    "instruments": (20_000, Sample.instrumented),
    "location-scale": (300_000, lambda s: s.fit(0.5, tf.location_scale_quantile_regression).coef),
    "unconditional": (300_000, lambda s: s.fit(0.5, tf.unconditional_quantile_regression).coef),
    "by": (
        300_000,
        lambda s: s.on(tf.rq, "y ~ x + z", s.frame, by=s.labels).predict(s.frame, by=s.labels),
    ),
    "rolling": (50_000, Sample.rolling),
    "crps": (1_000_000, lambda s: s.scored(tf.crps)),
    "coverage": (1_000_000, lambda s: s.scored(tf.coverage)),
    "pit": (1_000_000, lambda s: s.scored(tf.pit)),
    "interval score": (1_000_000, lambda s: tf.interval_score(s.y, s.x, s.x + 1, 0.9)),
    "cross-conformal": (50_000, Sample.cross_conformal),
    "reliability": (300_000, lambda s: s.on(tf.reliability, s.y, s.x, draws=50).band.lower),
    "venn-abers": (1_000_000, lambda s: s.on(tf.venn_abers, s.x, s.y > 1)(s.x)),
    "calibrated": (100_000, Sample.calibrated),
    "distribution": (100_000, Sample.distribution),
    "band": (300_000, lambda s: s.on(tf.isotonic_band, s.x, s.y)(s.x)[0]),
    "median band": (100_000, lambda s: s.on(tf.isotonic_band, s.x, s.y, loss="absolute")(s.x)[0]),
    "unimodal median": (500_000, lambda s: s.on(tf.unimodal_curve, s.x, s.y, loss="absolute").y),
    "isotonic proof": (500_000, lambda s: s.isotonic(s.x, full_output=True).dual),
}
