"""The coverage of blocks, replicate weights and the gradient bootstrap, and the process tests."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import hadamard  # type: ignore[import-untyped]
from scipy.signal import lfilter  # type: ignore[import-untyped]

import taufit as tf

from ..runner import Runner, Suite
from ..tables import table

_RUNS, _DRAWS = 400, 100
_LEVELS = np.linspace(0.1, 0.9, 9)
_NULLS = ("no effect", "location", "location-scale", "dominance")

# From random numbers to whether each interval covers, or each test rejects.
_Trial = Callable[[np.random.Generator], list[bool]]


def _covers(fit: tf.QuantileFit, **options: Any) -> list[bool]:
    """Say whether the last slope, which is 1, is covered by these options and by se="ker"."""
    return [s.lower[-1] <= 1 <= s.upper[-1] for s in (fit.summary(**options), fit.summary("ker"))]


def _series(rows: int, r: float, tau: float, rng: np.random.Generator) -> list[bool]:
    x, noise = lfilter([1], [1, -r], rng.normal(size=(2, rows + 100)))[:, 100:]
    fit = tf.quantile_regression(x, x + noise, tau)
    return _covers(fit, se="boot", kind="block", draws=_DRAWS, seed=rng)


def _survey(method: str, rng: np.random.Generator) -> list[bool]:
    """Sample 31 strata, each of two units of 20 rows."""
    unit = np.arange(62).repeat(20)
    x, noise = rng.normal(size=(2, len(unit))) + rng.normal(size=(2, 62))[:, unit]
    weights = rng.uniform(1, 3, len(unit))
    halves = hadamard(32)[1 + unit // 2] * (1 - 2 * (unit % 2))[:, None]
    factors = {"BRR": 1 + halves, "Fay": 1 + halves / 2, "jackknife": unit[:, None] != range(62)}
    fit = tf.quantile_regression(x, x + noise, weights=weights)
    return _covers(fit, replicates=weights[:, None] * factors[method])


def _panel(firms: int, years: int, tau: float, by: str, rng: np.random.Generator) -> list[bool]:
    """Absorb firms and years. If the firms are clusters, x and the noise persist within them."""
    labels = dict(zip(("firm", "year"), np.divmod(np.arange(firms * years), years), strict=True))
    shocks = rng.normal(size=(2, firms, years))
    x, noise = lfilter([1], [1, -0.7 * (by == "firm")], shocks).reshape(2, -1)
    effects = rng.normal(size=firms)[labels["firm"]]
    fit = tf.quantile_regression(x + effects, x + 2 * effects + noise, tau, absorb=labels)
    options = {"kind": "gradient", "cluster": labels.get(by), "draws": _DRAWS // 2, "seed": rng}
    return _covers(fit, se="boot", **options)


_INTERVALS: dict[str, _Trial] = {
    **{
        f"Blocks: AR({r}), n = {rows:,}, tau = {tau}": partial(_series, rows, r, tau)
        for rows, r, tau in [(200, 0.8, 0.5), (1000, 0.8, 0.5), (1000, 0.8, 0.9), (500, 0, 0.5)]
    },
    **{f"Replicates: {name}": partial(_survey, name) for name in ("BRR", "Fay", "jackknife")},
    **{
        f"Gradient: {firms} firms, {years} years, tau = {tau}, by {by}": partial(
            _panel, firms, years, tau, by
        )
        for firms, years, tau, by in [
            (10, 30, 0.5, "firm"),
            (20, 20, 0.25, "firm"),
            (60, 5, 0.5, "row"),
        ]
    },
}


def _rejections(
    clusters: int | None, se: str | None, holds: bool, rng: np.random.Generator
) -> list[bool]:
    """Test three slopes jointly on 1,000 rows. Where the nulls fail, the first slope is a U."""
    codes = np.arange(1000) % (clusters or 1000)
    shared = 0.5 * rng.normal(size=(4, clusters or 1000))[:, codes]
    *columns, noise = (rng.normal(size=(4, 1000)) + shared) / np.sqrt(1.25)
    X = np.column_stack([columns[0] > 0, *columns[1:]])
    u_shape = 0.0 if holds else 0.4 * X[:, 0] * (np.abs(noise) - 0.5)
    responses = {
        "no effect": noise + u_shape,
        "location": X.sum(axis=1) + noise + u_shape,
        "location-scale": X.sum(axis=1) + (1 + 0.5 * X[:, 0]) * noise + u_shape,
    }
    options: dict[str, Any] = {"cluster": codes if clusters else None}
    options |= {"draws": _DRAWS, "seed": rng} if se == "boot" else {}
    summaries = {
        null: tf.quantile_regression(X, y, _LEVELS).summary(se, **options)
        for null, y in responses.items()
    }
    summaries["dominance"] = summaries["no effect"]
    return [summaries[null].process_test(null).p_value < 0.05 for null in _NULLS]


_TESTS: dict[str, _Trial] = {
    f"{'Size' if holds else 'Power'}: {clusters or 'no'} clusters, se={se!r}": partial(
        _rejections, clusters, se, holds
    )
    for holds in (True, False)
    for clusters in (None, 20)
    for se in (None, "boot")
}


def _shares(runner: Runner, trials: dict[str, _Trial]) -> list[list[str]]:
    lines = []
    for name, trial in trials.items():
        if runner.selects(name):
            rng = np.random.default_rng(0)
            shares = np.mean([trial(rng) for _ in range(_RUNS)], axis=0)
            lines.append([name, *(f"{share:.1%}" for share in shares)])
    return lines


def _run(runner: Runner) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        intervals = table(["Design", "Covers", 'se="ker" covers'], _shares(runner, _INTERVALS))
        return "\n\n".join([intervals, table(["Rejects at 5%", *_NULLS], _shares(runner, _TESTS))])


SUITE = Suite("resampling", "Dependent data, surveys and tests on the process", _run)
