"""The words by which a table says what was fitted."""

from collections.abc import Sequence

from taufit._model.effects import EffectSet
from taufit._model.schema import Schema


def response_line(response: str | None) -> list[str]:
    """Return the line that names the response, if it has a name."""
    return [] if response is None else [f"Response: {response}"]


def effects_line(effects: Sequence[EffectSet]) -> list[str]:
    """Return the line that names each set of fixed effects and counts its labels, if any."""
    sets = ", ".join(f"{one.name} ({len(one.labels):,})" for one in effects)
    return [f"Fixed effects: {sets}"] if sets else []


def subject_lines(schema: Schema, effects: Sequence[EffectSet] = ()) -> list[str]:
    """Return the formula, or else the name of the response; and then the effects."""
    first = [schema.formula.formula] if schema.formula else response_line(schema.response)
    return first + effects_line(effects)
