"""Which method of inference a fit and the options of `QuantileFit.summary` call for."""

from typing import TYPE_CHECKING, Any, NamedTuple

from taufit._inference.clusters import as_clusters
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
    clustered = "cluster" in given
    name = sums.default_method(clustered) if se is None else as_choice(se, "se", tuple(_METHODS))
    density, title, applicable = _METHODS[name]
    if unused := sorted(given.keys() - applicable):
        raise ValueError(f"{unused[0]} does not apply to se={name!r}")
    rule = as_choice(given.pop("bandwidth", "hall-sheather"), "bandwidth", tuple(BANDWIDTHS))
    sums.require_offered(name, clustered)
    ways = as_clusters(fit, given.pop("cluster")) if clustered else []
    if name == "boot" and len(ways) > 1:
        raise ValueError("se='boot' takes one clustering variable; two need se='ker' or 'nid'")
    if name == "ker" and (uniform := sums.uniform_kernel(clustered)):
        density, title = "uniform", uniform
    elif name == "nid" and se is None:
        density = "checked quotient"
    return Choice(name, title, density, rule, ways, given)
