"""Which method of inference a fit and the options of `QuantileFit.summary` call for."""

from typing import TYPE_CHECKING, Any, NamedTuple

from taufit._inference.clusters import as_clusters
from taufit._inference.groups import Groups
from taufit._inference.sums import Sums
from taufit._input.arguments import as_choice

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# For each method, the core's density, its title, and the options that apply to it.
_METHODS = {
    "nid": ("quotient", "Hendricks-Koenker sandwich", {"bandwidth", "cluster"}),
    "iid": ("common", "Koenker-Bassett, equal spread", {"bandwidth"}),
    "ker": ("normal", "Powell kernel sandwich", {"bandwidth", "cluster"}),
    "rank": ("unit", "rank-score inversion", {"iid"}),
    "boot": ("unit", "bootstrap", {"cluster", "draws", "kind", "seed"}),
}
WITHIN_KERNEL = "kernel sandwich within fixed effects"
BANDWIDTHS = {"hall-sheather": "Hall-Sheather", "bofinger": "Bofinger"}


class Choice(NamedTuple):
    """A method, with its density and bandwidth rule, its clusters and its other options."""

    se: str
    title: str
    density: str
    rule: str
    ways: list[Any]
    options: dict[str, Any]


def choose(fit: "QuantileFit", sums: Sums, se: object, options: dict[str, Any]) -> Choice:
    """Check the options, of which None are not given."""
    given = {name: value for name, value in options.items() if value is not None}
    if se is None and (sums.groups is None or fit._equalised):
        se = "ker"
    elif se is None and sums.groups is not None:
        sampling_weights = None if sums.frequency else sums.weights
        se = _default_method(sums.groups, "cluster" in given, sampling_weights)
    name = as_choice(se, "se", tuple(_METHODS))
    density, title, applicable = _METHODS[name]
    if unused := sorted(given.keys() - applicable):
        raise ValueError(f"{unused[0]} does not apply to se={name!r}")
    rule = as_choice(given.pop("bandwidth", "hall-sheather"), "bandwidth", tuple(BANDWIDTHS))
    if fit.effects:
        _require_offered_with_effects(fit, name, sums.frequency and "cluster" not in given)
    if fit.aliased.all():
        raise ValueError("every column of X is zero, so there is no coefficient to summarize")
    ways = as_clusters(fit, given.pop("cluster")) if "cluster" in given else []
    if name == "boot" and len(ways) > 1:
        raise ValueError("se='boot' takes one clustering variable; two need se='ker' or 'nid'")
    if name == "ker" and fit.effects:
        density, title = "uniform", WITHIN_KERNEL
    elif name == "ker" and (ways or fit._equalised):
        density, title = "uniform", "Parente-Santos Silva kernel sandwich"
    return Choice(name, title, density, rule, ways, given)


def _require_offered_with_effects(fit: "QuantileFit", se: str, repeats: bool) -> None:
    if fit.aliased.all():
        raise ValueError("the fixed effects leave no coefficient to summarize")
    if se == "rank":
        raise ValueError("se='rank' is not offered with fixed effects; use 'ker' or 'boot'")
    if se == "boot" and repeats:
        raise ValueError(
            "with fixed effects, se='boot' takes weight_type='frequency' only with a cluster"
        )


def _default_method(groups: Groups, clustered: bool, sampling_weights: Any) -> str:
    if groups.are_short_panel():
        return "ker"
    # A kernel's window narrows as a row's weight grows, so it sees few of the rows that count most.
    if clustered and sampling_weights is not None:
        positive = sampling_weights[sampling_weights > 0]
        return "ker" if positive.min() == positive.max() else "nid"
    return "ker" if clustered else "nid"
