"""The words by which a table says what was fitted."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from taufit._input.arrays import is_instance


def response_name(y: Any) -> str | None:
    """Return the name of a series, or of a frame's only column, if it has one."""
    # The name of a Dask array is the key of its tasks.
    if type(y) is np.ndarray or is_instance(y, "dask.array", "Array"):
        return None
    # The class is asked, since a pandas series is slow to say that it lacks an attribute.
    if hasattr(type(y), "columns"):
        name = next(iter(getattr(y, "column_names", y.columns)), None)
    else:
        name = getattr(y, "name", None)
    return None if name is None else str(name) or None


def response_line(response: str | None) -> list[str]:
    """Return the line that names the response, if it has a name."""
    return [] if response is None else [f"Response: {response}"]


def effects_line(effects: Mapping[str, Sized]) -> list[str]:
    """Return the line that names each set of fixed effects and counts its labels, if any."""
    sets = ", ".join(f"{name} ({len(labels):,})" for name, labels in effects.items())
    return [f"Fixed effects: {sets}"] if sets else []
