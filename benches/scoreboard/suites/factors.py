"""A large factor as a term of a formula, beside the same factor as fixed effects."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from ..problem import Problem
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call


@dataclass(frozen=True, eq=False)
class _Framed(Problem):
    frame: Any = None


def _panel(rows: int, levels: int) -> _Framed:
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, rows))
    g, h, town = (rng.integers(count, size=rows) for count in (levels, levels // 3, 200))
    y, pandas = x + rng.standard_normal(levels)[g] + noise, import_module("pandas")
    columns = {"y": y, "x": x, "g": pandas.Categorical(g), "h": pandas.Categorical(h), "town": town}
    return _Framed(x[:, None], y, frame=pandas.DataFrame(columns))


def _row(
    name: str,
    term: str,
    bar: str = "x | g",
    size: tuple[int, int] = (50_000, 1_000),
    tau: Any = 0.5,
    summary: dict[str, Any] | None = None,
    target: float | None = None,
) -> Row[_Framed]:
    def prepare(terms: str, tf: ModuleType, panel: _Framed) -> Call:
        fit = partial(tf.rq, f"y ~ {terms}", panel.frame, tau)
        return lambda: fit().coef if summary is None else fit().summary(**summary).std_err

    ours, rival = (
        Side(side, in_python("taufit", partial(prepare, terms)), "yardstick", is_peer=False)
        for side, terms in (("as a term", term), ("after the bar", bar))
    )
    return Row(name, partial(_panel, *size), [ours], [rival], target)


def _run(runner: Runner) -> str:
    import_module("formulaic")
    rows = [
        _row("x + g, 50,000 rows, 1,000 levels", "x + g", target=1 / 3),
        _row("the same with its summary", "x + g", summary={}, target=1 / 3),
        _row("the same with 200 clusters", "x + g", summary={"cluster": "town"}),
        _row("the same at 5 levels", "x + g", tau=[0.1, 0.25, 0.5, 0.75, 0.9], summary={}),
        _row("x + g + h, 333 more levels, summary", "x + g + h", "x | g + h", summary={}),
        _row("x * g, summary", "x * g", summary={}),
        _row("sum contrasts, summary", "x + C(g, contr.sum)", summary={}),
        _row("x + g, 500,000 rows, 20,000 levels", "x + g", size=(500_000, 20_000), target=1 / 3),
    ]
    return score_table(runner.run(rows))


SUITE = Suite("factors", "Large factors in a formula", _run)
