"""How often 95% intervals hold the true slopes, and how often joint tests reject the truth."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..populations import FRESH, HEAPED, TUNED, Sampler, grouped, resampled, series, shifted
from ..runner import Runner, Suite
from ..tables import table

_SAMPLES = 400
_FIVE = [0.1, 0.25, 0.5, 0.75, 0.9]
_CLUSTERS = [
    ("clusters", 20, 30),
    ("clusters unequal", 20, 50),
    ("clusters unequal", 50, 30),
    ("clusters t3", 50, 8),
]
_TWO_WAY = [("two-way", 20, 20), ("two-way", 50, 30)]
_EFFECTS = [
    ("effects", 200, 2),
    ("effects t3", 200, 3),
    ("effects spread clustered", 150, 5),
    ("effects years clustered", 60, 10),
    ("effects unequal spread", 40, 20),
    ("effects clustered", 20, 80),
]


def _resampled(
    names: list[str], sizes: list[int], taus: Any = (0.1, 0.5, 0.9), weighted: bool = False
) -> Iterator[Sampler]:
    return (resampled(name, tau, n, weighted) for name, tau, n in product(names, taus, sizes))


def _grouped(designs: list[tuple[str, int, int]]) -> Iterator[Sampler]:
    return (grouped(*design, tau) for design, tau in product(designs, (0.1, 0.5)))


def _series() -> Iterator[Sampler]:
    return (series(*cell) for cell in product((200, 1000), (0.1, 0.5)))


# Each family of designs, and the methods that it is run with.
_FAMILIES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "10 populations, n = 300 and 3,000": (
        partial(_resampled, TUNED, [300, 3000]),
        ("smooth", "nid", "ker", "iid"),
    ),
    "10 populations, n = 300": (partial(_resampled, TUNED, [300]), ("rank", "boot")),
    "16 others, n = 200 and 2,000": (partial(_resampled, FRESH, [200, 2000]), ("smooth", "nid")),
    "Heaped responses": (partial(_resampled, HEAPED, [300, 3000]), ("smooth", "nid")),
    "tau = 0.02 and 0.98": (partial(_resampled, TUNED + FRESH, [1000], (0.02, 0.98)), ("smooth",)),
    "Sampling weights": (partial(_resampled, TUNED, [600], weighted=True), ("smooth", "nid")),
    "20 and 50 clusters": (partial(_grouped, _CLUSTERS), ("smooth", "ker")),
    "Two-way clusters": (partial(_grouped, _TWO_WAY), ("smooth", "ker")),
    "Fixed effects": (partial(_grouped, _EFFECTS), ("smooth",)),
    "AR(0.8) series": (_series, ("smooth", "hac")),
}
# Each design of a joint test, and the options of its summary.
_JOINT: dict[str, tuple[Any, dict[str, Any]]] = {
    "n = 100": (partial(shifted, 100, 5, _FIVE), {}),
    "n = 2,000": (partial(shifted, 2000, 7, _FIVE), {}),
    "n = 100, one level": (partial(shifted, 100, 20, [0.5]), {}),
    "51 clusters": (partial(shifted, 2040, 7, _FIVE, 51), {}),
    "51 clusters, ker": (partial(shifted, 2040, 7, _FIVE, 51), {"se": "ker"}),
    "20 unequal clusters": (partial(grouped, "clusters unequal", 20, 50, [0.1, 0.5, 0.9]), {}),
    "20 unequal clusters, one level": (partial(grouped, "clusters unequal", 20, 50, [0.5]), {}),
    "Fixed effects, 5 rows each": (partial(grouped, "effects", 150, 5, _FIVE), {}),
    "20 draws": (partial(shifted, 300, 10, [0.5]), {"se": "boot", "draws": 20, "seed": 0}),
    **{
        f"{name}, n = 1,000": (partial(resampled, name, [0.1, 0.5, 0.9], 1000), {})
        for name in ("diamonds", "wealth", "wages", "scores", "concave", "quadratic")
    },
    **{
        f"{name}, n = 300": (partial(resampled, name, [0.1, 0.5, 0.9], 300), {})
        for name in ("boston", "noisy group", "quakes")
    },
}


def _slopes(sampler: Sampler, se: str, samples: int) -> Any:
    """Return each slope's coverage, its median width over the ideal one, and the share withheld."""
    rng, found = np.random.default_rng(0), []
    for seed in range(samples):
        fit, truth, options = sampler(rng)
        if not fit.aliased.any():
            summary = fit.summary(se, **options, **({"seed": seed} if se == "boot" else {}))
            found.append(
                np.array([fit.coef, summary.lower, summary.upper])[:, -len(truth) :] - truth
            )
    error, lower, upper = np.swapaxes(found, 0, 1)
    covered = np.where(np.isnan(lower), np.nan, (lower <= 1e-9) & (upper >= -1e-9))
    ideal = 2 * np.quantile(np.abs(error), 0.95, axis=0)
    width = np.nanmedian(upper - lower, axis=0) / np.where(ideal > 1e-9, ideal, np.nan)
    return np.array([np.nanmean(covered, axis=0), width, np.isnan(lower).mean(axis=0)])


def coverage(family: str, se: str, samples: int = _SAMPLES) -> list[str]:
    """Return a line of the table of intervals."""
    cells = [_slopes(sampler, se, samples) for sampler in _FAMILIES[family][0]()]
    covered, width, withheld = np.hstack(cells)
    shares = np.nanmean(covered), np.mean(covered < 0.9), np.nanmin(covered), withheld.mean()
    numbers = [*(f"{share:.1%}" for share in shares), f"{np.nanmedian(width):.2f}"]
    return [family, se, str(len(covered)), *numbers]


def size(design: str, samples: int = _SAMPLES) -> list[str]:
    """Return a line of the table of tests: of the true steps between levels, or the true slopes."""
    make, own = _JOINT[design]
    sampler, rng, rejected, covered = make(), np.random.default_rng(0), [], []
    for _ in range(samples):
        fit, truth, options = sampler(rng)
        summary, (levels, slopes) = fit.summary(**options, **own), truth.shape
        steps = np.diff(np.eye(levels), axis=0) if levels > 1 else np.eye(1)
        R = np.kron(steps, np.eye(fit.coef.shape[1])[-slopes:])
        lower, upper = (end[:, -slopes:] - truth for end in summary.uniform_band())
        covered.append(((lower <= 1e-9) & (upper >= -1e-9)).all(axis=0))
        try:
            rejected.append(
                summary.wald_test(R, (steps @ truth).ravel(), joint=True).p_value < 0.05
            )
        except ValueError:
            continue
    shares = np.mean(rejected), 1 - len(rejected) / samples, np.mean(covered, axis=0).min()
    return [design, str(len(R)), *(f"{share:.1%}" for share in shares)]


def _run(runner: Runner) -> str:
    with warnings.catch_warnings(action="ignore"):
        intervals = [
            coverage(family, se)
            for family, (_, methods) in _FAMILIES.items()
            if runner.selects(family)
            for se in methods
        ]
        tests = [size(design) for design in _JOINT if runner.selects(design)]
    shares = ["Mean", "Under 90%", "Least", "Withheld"]
    return "\n\n".join(
        [
            table(["Designs", "se", "Slopes", *shares, "Width"], intervals),
            table(["Joint test", "Restrictions", "Size", "Refused", "Least band"], tests),
        ]
    )


SUITE = Suite("coverage", "Coverage of 95% intervals", _run)
