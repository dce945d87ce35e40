"""How often the 95% band of a monotone curve holds the whole curve, by simulation."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

import taufit as tf

from ..problem import Array
from ..runner import Runner, Suite
from ..tables import table

_SAMPLES = 1000
_SIZES = (50, 500, 5000)
_CURVES: dict[str, Callable[[Array], Array]] = {
    "flat": np.zeros_like,
    "line": lambda x: 2 * x,
    "jump": lambda x: np.where(x > 0.5, 2.0, 0.0),
}
# The name of a distribution in SciPy, and its shapes.
_NOISES = {"normal": ("norm", ()), "t(3)": ("t", (3,)), "lognormal": ("lognorm", (1,))}


def _cell(curve: str, noise: str, tau: float | None, rows: int) -> str:
    law = getattr(import_module("scipy.stats"), _NOISES[noise][0])(*_NOISES[noise][1])
    loss, centre = ("squared", law.mean()) if tau is None else ("quantile", law.ppf(tau))
    rng, held, widths = np.random.default_rng(0), 0, []
    for errors in (law.rvs((_SAMPLES, rows), random_state=rng) - centre) / law.std():
        truth = _CURVES[curve](x := rng.random(rows))
        band = tf.isotonic_band(x, truth + (0.5 + x) * errors, loss=loss, tau=tau)
        lower, upper = band(x)
        held += ((lower <= truth) & (truth <= upper)).all()
        widths.append(np.ptp(band(0.7)))
    return f"{held / _SAMPLES:.1%} ({np.median(widths):.2f})"


def _run(runner: Runner) -> str:
    lines = [
        [name, *(_cell(curve, noise, tau, rows) for tau in (None, 0.75) for rows in _SIZES)]
        for curve in _CURVES
        for noise in _NOISES
        if runner.selects(name := f"{curve}, {noise}")
    ]
    heads = [f"{what}, {rows:,}" for what in ("Mean", "Quartile") for rows in _SIZES]
    return table(["Curve and noise", *heads], lines)


SUITE = Suite("band-coverage", "Coverage of isotonic bands", _run)
