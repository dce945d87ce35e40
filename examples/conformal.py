"""Gradient boosting and a neural network on the pinball loss: rearranged, calibrated and scored."""

import numpy as np
from scipy.optimize import minimize
from sklearn.ensemble import GradientBoostingRegressor

import taufit as tf

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


class Boosted:
    """One gradient-boosted model for each level."""

    def __init__(self, X, y, rounds):
        options = {"loss": "quantile", "n_estimators": rounds, "random_state": 0}
        self.models = [GradientBoostingRegressor(alpha=tau, **options).fit(X, y) for tau in LEVELS]

    def predict(self, X):
        return np.column_stack([model.predict(X) for model in self.models])


class Network:
    """One hidden layer, and an output for each level."""

    def __init__(self, X, y, rounds, units=16):
        self.shapes = (X.shape[1] + 1, units), (units + 1, len(LEVELS))
        start = np.random.default_rng(0).normal(0, 0.3, sum(a * b for a, b in self.shapes))
        options = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": 2 * rounds}}
        self.parameters = minimize(self.objective, start, (X, y), **options).x

    def forward(self, parameters, X):
        inner, outer = np.split(parameters, [np.prod(self.shapes[0])])
        inner, outer = inner.reshape(self.shapes[0]), outer.reshape(self.shapes[1])
        hidden = np.tanh(inner[0] + X @ inner[1:])
        return outer[0] + hidden @ outer[1:], hidden, outer

    def objective(self, parameters, X, y):
        prediction, hidden, outer = self.forward(parameters, X)
        losses, slope = tf.pinball_loss(y, prediction, LEVELS, gradient=True)
        back = (slope @ outer[1:].T) * (1 - hidden**2)
        parts = back.sum(axis=0), X.T @ back, slope.sum(axis=0), hidden.T @ slope
        return losses.sum(), np.concatenate([part.ravel() for part in parts])

    def predict(self, X):
        return self.forward(self.parameters, X)[0]


def draw(rng, rows):
    """Return a curved response whose skewed noise grows with the second column."""
    X = rng.uniform(-2, 2, (rows, 4))
    spread = 0.2 + 0.2 * (X[:, 1] + 2)
    return X, 2 * np.sin(X[:, 0]) + spread * (rng.gamma(2, size=rows) - 2)


def compare(rows=2000, rounds=200):
    """Return each model's scores on new rows. Half of ``rows`` train it, and half calibrate it."""
    rng = np.random.default_rng(0)
    train, calibration, (X, y) = draw(rng, rows // 2), draw(rng, rows // 2), draw(rng, 10 * rows)
    constant = np.tile(tf.quantile(train[1], LEVELS), (len(y), 1))
    scores = {}
    for kind in (Boosted, Network):
        model = kind(*train, rounds)
        raw = model.predict(X)
        ordered = tf.rearrange(raw, LEVELS)
        conformal = tf.ConformalQuantileRegressor(model, level=0.9, prefit=True)
        lower, upper = conformal.calibrate(*calibration).predict_interval(X)
        scores[kind.__name__] = {
            "rows that cross": (raw != ordered).any(axis=1).mean(),
            "constant's loss": tf.pinball_loss(y, constant, LEVELS).mean(),
            "loss": tf.pinball_loss(y, raw, LEVELS).mean(),
            "rearranged loss": tf.pinball_loss(y, ordered, LEVELS).mean(),
            "coverage": ((ordered[:, 0] <= y) & (y <= ordered[:, -1])).mean(),
            "conformal coverage": conformal.coverage(X, y),
            "conformal width": (upper - lower).mean(),
        }
    return scores


if __name__ == "__main__":
    scores = compare()
    print(" " * 20, *(f"{name:>8}" for name in scores))
    for measure in scores["Boosted"]:
        print(f"{measure:20}", *(f"{one[measure]:8.4f}" for one in scores.values()))
