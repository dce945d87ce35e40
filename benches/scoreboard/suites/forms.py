"""Every feature on every form of the same data, beside its time on a plain array."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from ..features.forms import CALLS, FORMS, Given
from ..features.sample import panel_sample
from ..runner import Runner, Suite
from ..tables import duration, table, times
from ..timing import Call, NoResultError, time_in_child

_SIZES = (100, 10_000, 1_000_000)
# There are hundreds of calls, so each repeats for this share of the usual time.
_PATIENCE = 0.2


def _seconds(prepare: Callable[[Given], Callable[[], Any]], given: Given) -> float | str:
    def warmed() -> Call:
        call = prepare(given)
        call()
        return lambda: (call(), ())[1]

    try:
        return time_in_child(warmed, _PATIENCE).seconds
    except NoResultError as error:
        print(f"  {error}", file=sys.stderr)
        return "refused" if str(error).startswith(("ValueError", "TypeError")) else "FAILED"


def _at(runner: Runner, rows: int) -> str:
    sample, lines = panel_sample(rows), []
    forms = [form(sample) for form in FORMS.values()]
    for name, (prepare, most_rows) in CALLS.items():
        if rows <= most_rows and runner.selects(name):
            plain, *others = found = list(map(partial(_seconds, prepare), forms))
            runner.verdicts["WRONG"] += found.count("FAILED")
            if isinstance(plain, float):
                cells = [one if isinstance(one, str) else times(one / plain) for one in others]
                lines.append([name, duration(plain), *cells])
    return table([f"{rows:,} rows", *FORMS], lines)


def _run(runner: Runner) -> str:
    # Imported once here, and not in every child.
    for module in ("scipy.stats", "sklearn.ensemble"):
        import_module(module)
    return "\n\n".join(filter(None, (_at(runner, rows) for rows in _SIZES)))


SUITE = Suite("forms", "Every feature in every form", _run)
