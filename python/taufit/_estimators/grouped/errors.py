"""The standard errors of every group, side by side."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from taufit._base.refusal import NotOfferedError
from taufit._base.types import Floats
from taufit._base.warnings import InferenceWarning, silenced, warn
from taufit._inference.summary import Summary

# The results of a summary that a tidy frame has, after the coefficient.
COLUMNS = ("std_err", "t_value", "p_value", "lower", "upper")


def summaries(groups: Iterable[int], summarize: Callable[[int], Summary]) -> Any:
    """Yield each group that has a summary, with it. An error that all groups have is raised."""
    first, succeeded, doubtful = None, False, 0
    for group in groups:
        try:
            with silenced(InferenceWarning):
                summary = summarize(group)
        except ValueError as error:
            first, doubtful = first or error, doubtful + 1
            continue
        doubtful += bool((np.isnan(summary.std_err) & (summary.coef != 0)).any())
        succeeded = True
        yield group, summary
    if first is not None and not succeeded:
        raise first
    if doubtful:
        warn(
            InferenceWarning(
                f"{doubtful:,} group(s) lack some standard errors; fits[key].summary() says why"
            )
        )


def error_table(found: Iterable[Any], names: list[str], count: int, levels: int) -> Floats:
    """Return the `COLUMNS` by groups, levels and coefficients, with NaN where there are none."""
    table = np.full((len(COLUMNS), count, levels, len(names)), np.nan)
    place = {name: j for j, name in enumerate(names)}
    # With a penalty no group has errors, and the coefficients are still worth a frame.
    with suppress(NotOfferedError):
        for group, summary in found:
            values = np.array([getattr(summary, column) for column in COLUMNS])
            columns = [place[name] for name in summary.names]
            table[:, group][..., columns] = values.reshape(len(COLUMNS), levels, -1)
    return table
