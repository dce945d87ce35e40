"""The methods of ``fit.summary`` that need only refits, and none of a sandwich's sums."""

from typing import Any

from taufit._inference.estimate import Errors, Grouping, Job
from taufit._inference.replicates import by_replicates
from taufit._inference.resampled import by_blocks
from taufit._inference.stata import by_fitted_values


def directly(job: Job, se: object, options: dict[str, Any]) -> tuple[Errors, Grouping] | None:
    """Return the errors and the rows' grouping, if these arguments ask for such a method."""
    if "replicates" in options:
        _require(job, "replicates", se in (None, "replicates"), se, options, "replicates", "scale")
        return by_replicates(job, options["replicates"], options.get("scale")), Grouping()
    if se == "stata":
        _require(job, "se='stata'", True, se, options, "bandwidth")
        return by_fitted_values(job, options.get("bandwidth", "hall-sheather")), Grouping()
    if options.get("kind") == "block" or "block" in options:
        taken = "cluster", "draws", "kind", "seed", "block"
        _require(job, "kind='block'", se in (None, "boot"), se, options, *taken)
        return by_blocks(job, options)
    if "scale" in options or se == "replicates":
        raise ValueError("scale and se='replicates' need replicates, the weights of each refit")
    return None


def _require(
    job: Job, method: str, suits_se: bool, se: object, options: dict[str, Any], *taken: str
) -> None:
    """Raise unless the method goes with this ``se``, takes these options and has work to do."""
    if not suits_se:
        raise ValueError(f"{method} does not apply to se={se!r}")
    if unused := sorted(options.keys() - set(taken)):
        raise ValueError(f"{unused[0]} does not apply to {method}")
    if job.model.aliased_mask.all():
        raise ValueError("there is no coefficient to summarize")
