"""Frozen results that save themselves. JSON and pickles hold the same versioned, plain data."""

import json
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any, ClassVar, NoReturn, Self

from taufit._base.records import Reading, field_names, fields, read, written


class Saved:
    """A result that cannot be changed, and that saves the attributes named in ``_saved``.

    A constructor sets its attributes with ``vars(self).update``.
    """

    # Each saved attribute, without its leading underscore, and its type; see `records`. A subclass
    # adds to those of its base.
    _saved: ClassVar[Mapping[str, Any]] = {}
    # Raise this whenever the form changes, and add the step from the old one to `_migration`.
    _version: ClassVar[int] = 2
    # What errors call it.
    _noun: ClassVar[str] = "fit"

    def __init_subclass__(cls) -> None:
        cls._saved = {
            name: hint
            for base in reversed(cls.__mro__)
            for name, hint in vars(base).get("_saved", {}).items()
        }

    def to_json(self) -> str:
        """Return JSON text, from which `from_json` restores every bit.

        Like a pickle, it holds no training rows.

        Raises
        ------
        ValueError
            If a term of a formula uses something that `from_json` would not run, or labels are
            of a type that JSON cannot hold.
        """
        return json.dumps(self._state(as_text=True), allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes, *, context: Mapping[str, Any] | None = None) -> Self:
        """Return what `to_json` saved. It is `taufit.from_json`, for this class alone."""
        if not isinstance(text, (str, bytes, bytearray)):
            raise TypeError(f"text must be JSON as str or bytes, not {type(text).__name__}")
        if context is not None and not isinstance(context, Mapping):
            raise TypeError(f"context must be a dict or None, not {type(context).__name__}")
        try:
            state = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"text is not JSON: {error}") from None
        found = state.get("format") if isinstance(state, dict) else None
        # The package's public names are the list of the kinds that can be saved.
        package, _, name = str(found).partition(".")
        kind = getattr(sys.modules["taufit"], name, None) if package == "taufit" else None
        if not (isinstance(kind, type) and issubclass(kind, cls)):
            noun = "result of taufit" if cls is Saved else cls._noun
            raise ValueError(f"this is not a saved {noun}: its format is {found!r}")
        self = kind.__new__(kind)
        self._open(state, Reading(True, context or {}))
        return self

    def __getstate__(self) -> dict[str, Any]:
        return self._state(as_text=False)

    def __setstate__(self, state: Any) -> None:
        self._open(state, Reading(False, {}))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    # Copies would otherwise go through the saved form, and lose the training rows.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _check(self) -> None:
        """Raise a ValueError if the attributes that were read do not agree with each other."""

    def _state(self, as_text: bool) -> dict[str, Any]:
        values = {name: getattr(self, f"_{name}") for name in self._saved}
        envelope = {"format": f"taufit.{type(self).__name__}", "version": self._version}
        return envelope | written(values, self._saved, as_text)

    def _open(self, state: Any, reading: Reading) -> None:
        what = f"the saved {self._noun}"
        if not (isinstance(state, dict) and "format" in state):
            vars(self).update(_migration().from_first_pickle(type(self).__name__, state))
            return self._check()
        try:
            if type(state.get("version")) is int and 1 <= state["version"] < self._version:
                state = _migration().from_version_1(state)
            if type(found := state.get("version")) is int and found == self._version:
                fields(state, ("format", "version", *field_names(self._saved)), "it")
                values = read(state, self._saved, reading)
                vars(self).update({f"_{name}": value for name, value in values.items()})
                return self._check()
        except NameError as error:
            raise ValueError(
                f"the saved formula calls your function {error.name}, which is not saved with it; "
                f"pass context={{{error.name!r}: {error.name}}}"
            ) from None
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise ValueError(f"{what} is damaged: {error}") from None
        raise ValueError(
            f"{what} has version {found!r}, and this taufit reads version {self._version}"
            + " and those before it" * (self._version > 1)
        )


def _migration() -> Any:
    """Return the module that opens older forms. It builds every kind, so it lies above them all."""
    return import_module("taufit._migration")


def from_json(text: str | bytes, *, context: Mapping[str, Any] | None = None) -> Any:
    """Return the model, summary or curve that its ``to_json`` saved, in this or an earlier release.

    Neither loading nor predicting runs any code but known functions and those in ``context``.

    Parameters
    ----------
    text : str or bytes
    context : dict, optional
        Your own functions that a formula calls, by name.

    Raises
    ------
    ValueError
        If the text is not a saved result, is damaged, or is from a later release.

    Examples
    --------
    >>> import taufit as tf
    >>> fit = tf.rq("y ~ log(x)", {"x": [1, 10, 100], "y": [1, 2, 3]})
    >>> tf.from_json(fit.to_json()).predict({"x": [1000]}).round(6)
    array([4.])
    """
    return Saved.from_json(text, context=context)
