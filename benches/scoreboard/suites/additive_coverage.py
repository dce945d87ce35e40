"""Smooth terms: how often their 95% bands, and the intervals of linear terms, hold the truth."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

import taufit as tf

from ..problem import Array
from ..runner import Suite
from ..tables import table

_REPEATS = 40
# Each curve, and whether the noise grows fourfold along it.
_CURVES: dict[str, tuple[Callable[[Array], Array], bool]] = {
    "flat": (lambda x: 0 * x, False),
    "faint": (lambda x: 0.25 * np.sin(6 * x), False),
    "smooth": (lambda x: 2 * np.sin(6 * x), False),
    "smooth, unequal noise": (lambda x: 2 * np.sin(6 * x), True),
    "peak": (lambda x: 3 * np.exp(-(((x - 0.5) / 0.07) ** 2)), False),
    "rough": (lambda x: 6 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.35)), False),
}
_CASES = ((100, 0.5), (500, 0.5), (500, 0.9), (5000, 0.5))


def _cell(curve: Callable[[Array], Array], unequal: bool, rows: int, tau: float) -> str:
    """Return the band's coverage, averaged over the curve, and that of a linear term."""
    rng, quantile = np.random.default_rng(rows), NormalDist().inv_cdf(tau)

    def spread(x: Array) -> Array:
        return 0.4 + 1.2 * x if unequal else np.ones_like(x)

    def truth(x: Array) -> Array:
        return curve(x) + quantile * spread(x)

    bands, slopes = [], []
    for _ in range(_REPEATS):
        x = rng.uniform(size=rows)
        z = x + rng.normal(size=rows)
        y = curve(x) + z + spread(x) * rng.normal(size=rows)
        fit = tf.rq("y ~ z + s(x)", {"x": x, "y": y, "z": z}, tau)
        assert isinstance(fit, tf.AdditiveFit)
        summary = fit.summary()
        frame = fit.terms_frame(band=summary)
        centred = truth(frame.x.to_numpy()) - truth(x).mean()
        bands.append(((frame.lower <= centred) & (centred <= frame.upper)).mean())
        slopes.append(summary.lower[1] <= 1 <= summary.upper[1])
    return f"{np.mean(bands):.1%} ({np.mean(slopes):.0%})"


def _coverage(_: object) -> str:
    lines = [[name, *(_cell(*one, *case) for case in _CASES)] for name, one in _CURVES.items()]
    return table(["Curve", *(f"{n:,} rows, tau = {tau}" for n, tau in _CASES)], lines)


SUITE = Suite("additive-coverage", "Coverage in additive models", _coverage)
