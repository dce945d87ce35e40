"""How often each method's 95% interval holds the true slope, by simulation."""

import importlib
import warnings
from statistics import NormalDist
from typing import Any

import numpy as np

from ..runner import Runner, Suite
from ..tables import table

_SAMPLES = 2000
# The bootstrap and the rank test cost many fits each, so they see fewer samples.
_SLOW_SAMPLES = 500
_METHODS = ("nid", "iid", "ker", "rank", "boot")
_WHEN_CURVED = {"default": None, "nid": "nid", "ker": "ker"}
# Each design's rows, level, growth of the spread with x, and clusters in each way.
_DESIGNS: dict[str, tuple[int, float, float, tuple[int, ...]]] = {
    "equal spread, n = 200": (200, 0.5, 0, ()),
    "equal spread": (2000, 0.5, 0, ()),
    "unequal spread, n = 200": (200, 0.5, 2, ()),
    "unequal spread": (2000, 0.5, 2, ()),
    "unequal spread, tau = 0.9": (2000, 0.9, 2, ()),
    "unequal spread, tau = 0.99": (2000, 0.99, 2, ()),
    "100 clusters": (2000, 0.5, 0, (100,)),
    "20 clusters": (2000, 0.5, 0, (20,)),
    "50 by 50 clusters": (2000, 0.5, 0, (50, 50)),
}


def _coverage(design: tuple[int, float, float, tuple[int, ...]], se: str, clustered: bool) -> str:
    rows, tau, growth, counts = design
    fit = importlib.import_module("taufit").quantile_regression
    rng, hits, given = np.random.default_rng(0), 0, 0
    for sample in range(_SLOW_SAMPLES if se in ("rank", "boot") else _SAMPLES):
        ways = [rng.integers(count, size=rows) for count in counts]
        parts = [
            rng.normal(size=(2, count))[:, way] for count, way in zip(counts, ways, strict=True)
        ]
        x, noise = sum(parts, rng.normal(size=(2, rows))) / np.sqrt(1 + len(ways))
        x = np.exp(x / 2)
        options: dict[str, Any] = {"seed": sample} if se == "boot" else {}
        summary = fit(x, x + (1 + growth * x) * noise, tau).summary(
            se, ways if clustered else None, **options
        )
        given += not np.isnan(summary.std_err[1])
        hits += summary.lower[1] <= 1 + growth * NormalDist().inv_cdf(tau) <= summary.upper[1]
    return f"{hits / given:.1%}"


def _when_curved(rows: int) -> list[str]:
    """Return the coverage of the best line's slope, which a far larger sample shows."""
    fit, rng = importlib.import_module("taufit").quantile_regression, np.random.default_rng(0)

    def fitted(count: int) -> Any:
        x, noise = rng.normal(size=(2, count))
        return fit(x, np.exp(x + noise / 2))

    slope, hits = fitted(20_000_000).coef[1], np.zeros(len(_WHEN_CURVED))
    for _ in range(_SAMPLES):
        summaries = map(fitted(rows).summary, _WHEN_CURVED.values())
        hits += [one.lower[1] <= slope <= one.upper[1] for one in summaries]
    return [f"{share:.1%}" for share in hits / _SAMPLES]


def _run(runner: Runner) -> str:
    lines = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for name, design in _DESIGNS.items():
            if not runner.selects(name):
                continue
            ways = len(design[3])
            offered = ("nid", "ker", "boot")[: 4 - ways] if ways else _METHODS
            cells = [_coverage(design, se, ways > 0) if se in offered else "" for se in _METHODS]
            lines.append([name, *cells])
            if name == "100 clusters":
                lines.append(
                    [f"{name}, ignored", *(_coverage(design, se, False) for se in _METHODS)]
                )
    curved = [[f"n = {rows:,}", *_when_curved(rows)] for rows in (200, 500, 2000, 20_000)]
    return "\n\n".join(
        [table(["Design", *_METHODS], lines), table(["Curved median", *_WHEN_CURVED], curved)]
    )


SUITE = Suite("coverage", "Coverage of 95% intervals", _run)
