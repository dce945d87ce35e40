"""Optional dependencies, imported on first use."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Makes matplotlib draw a name as it is, even one with "$" or "_".
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import ``module``, or raise an ImportError that says how to install the extra that has it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ModuleNotFoundError(
            f"{purpose} needs {package}, which is in taufit's {extra!r} extra. "
            f'In a clone of taufit, run: pip install ".[{extra}]"',
            name=package,
        ) from None


def axes_or_new(ax: "Axes | None", x_label: str, y_label: str) -> "Axes":
    """Return ``ax`` as it is, or the labelled axes of a new figure."""
    if ax is None:
        new: Axes = import_extra("matplotlib.pyplot", "plot", "Plotting").subplots()[1]
        new.set_xlabel(x_label, **PLAIN)
        new.set_ylabel(y_label, **PLAIN)
        return new
    axes: type[Axes] = import_extra("matplotlib.axes", "plot", "Plotting").Axes
    if not isinstance(ax, axes):
        raise TypeError(f"ax must be a matplotlib Axes or None, not {type(ax).__name__}")
    return ax
