"""Tables of coefficients with their errors, for any result that has them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.display import shown
from taufit._base.extras import import_extra
from taufit._input.names import Names
from taufit._report.labels import with_levels
from taufit._report.table import DASH, Report, Section

# The p-values below which a coefficient gets one, two and three stars.
STARS = (0.1, 0.05, 0.01)
STARS_NOTE = "; ".join(f"{'*' * (i + 1)} p < {p:g}" for i, p in enumerate(STARS)) + "."
_SMALLEST_P = 1e-16
# A longer table is printed with its middle left out.
_PRINTED_ROWS = 300


class Estimates(NamedTuple):
    """Arrays of shape (levels, coefficients), which are NaN where a note says why."""

    names: list[str]
    levels: list[float]
    coef: NDArray[np.float64]
    std_err: NDArray[np.float64]
    t_value: NDArray[np.float64]
    p_value: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    aliased: NDArray[np.bool_]
    confidence: float
    # False if the intervals do not come from the standard errors, which tables then leave out.
    has_errors: bool = True

    def select(self, terms: Any, labels: list[str] | None = None) -> dict[int, str]:
        """Return the labels of some coefficients, by position.

        ``terms`` is None for all, a name or position, several, or a mapping from them to labels.
        The name of a factor or a spline stands for all its columns. Where ``terms`` gives no label,
        it is that in ``labels``, or else the name.
        """
        labels = labels or self.names
        if terms is None:
            return dict(enumerate(labels))
        chosen = {}
        for term in [terms] if isinstance(terms, (str, int, np.integer)) else terms:
            for j, level in (matches := self._matches(term)).items():
                chosen[j] = labels[j]
                if isinstance(terms, Mapping):
                    chosen[j] = with_levels(terms[term], level * (len(matches) > 1))
        if not chosen:
            raise ValueError("terms is empty")
        return chosen

    def _matches(self, term: object) -> dict[int, str]:
        if isinstance(term, (int, np.integer)) and 0 <= term < len(self.names):
            return {int(term): ""}
        exact = {j: "" for j, name in enumerate(self.names) if name == term}
        if not (found := exact or Names(self.names).expand(str(term))):
            raise ValueError(f"terms has {term!r}, which is not among the names {self.names}")
        return found

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each level and coefficient."""
        columns = ("coef", "std_err", "t_value", "p_value", "lower", "upper")
        return import_extra("pandas", "formula", "to_frame").DataFrame(
            {
                "tau": np.repeat(self.levels, len(self.names)),
                "term": self.names * len(self.levels),
                **{column: getattr(self, column).ravel() for column in columns},
            }
        )

    def by_level(
        self,
        title: Sequence[str],
        headings: Sequence[str],
        notes: Sequence[str],
        df: NDArray[np.float64] | None = None,
    ) -> Report:
        """Return the full table, with a section for each level, and a column of any ``df``."""
        percent = f"{100 * self.confidence:g}%"
        header = ["", "coef", *["std err", "t"] * self.has_errors, *["df"] * (df is not None), "p"]
        header += [f"{percent} lower", f"{percent} upper"]

        def row(k: int, j: int | None) -> list[str]:
            if j is None:
                return ["..."] * len(header)
            if self.aliased[j]:
                return [self.names[j], *[DASH] * (len(header) - 1)]
            p, t = self.p_value[k, j], self.t_value[k, j]
            errors = [_cell(self.std_err[k, j], ".5g"), _cell(t, ".2f" if abs(t) < 1e6 else ".3g")]
            return [
                self.names[j],
                _cell(self.coef[k, j], ".6g"),
                *errors * self.has_errors,
                *([] if df is None else [_cell(df[k, j], ",.1f" if df[k, j] < 100 else ",.0f")]),
                f"<{_SMALLEST_P:g}" if p < _SMALLEST_P else _cell(p, ".3g"),
                _cell(self.lower[k, j], ".5g"),
                _cell(self.upper[k, j], ".5g"),
            ]

        rows = shown(len(self.names), _PRINTED_ROWS)
        sections = [
            Section("...", []) if k is None else Section(headings[k], [row(k, j) for j in rows])
            for k in shown(len(self.levels), max(_PRINTED_ROWS // (len(rows) + 1), 2))
        ]
        return Report(title, header, sections, notes)

    def side_by_side(
        self,
        terms: dict[int, str],
        digits: int,
        stars: bool,
        intervals: bool,
        footer: list[list[str]],
        notes: Sequence[str],
    ) -> Report:
        """Return a paper's table: a column for each level, with errors or intervals beneath."""
        rows = []
        for j, label in terms.items():
            if self.aliased[j]:
                rows.append([label, *[DASH] * len(self.levels)])
                continue
            coef, errors = self.coef[:, j], self.std_err[:, j]
            spec = _row_format(coef, errors, digits)
            marks = ["*" * sum(bool(p < cut) for cut in STARS) * stars for p in self.p_value[:, j]]
            rows.append([label, *(_cell(b, spec) + m for b, m in zip(coef, marks, strict=True))])
            if intervals:
                ends = zip(self.lower[:, j], self.upper[:, j], strict=True)
                below = [f"[{_cell(low, spec)}, {_cell(high, spec)}]" for low, high in ends]
            else:
                below = [f"({error:{spec}})" for error in errors]
            pairs = zip(errors, below, strict=True)
            rows.append(["", *(DASH if math.isnan(error) else cell for error, cell in pairs)])
        header = ["Quantile", *(f"{tau:g}" for tau in self.levels)]
        sections = [Section("", rows), Section("", footer)]
        return Report([], header, sections, notes)


def _cell(value: float, spec: str) -> str:
    return DASH if math.isnan(value) else format(value, "z" + spec)


def _row_format(coef: NDArray[np.float64], errors: NDArray[np.float64], digits: int) -> str:
    """Return a format with ``digits`` decimals, or more so that no error shows under two digits."""
    sizes = errors[np.isfinite(errors) & (errors > 0)]
    largest = np.nanmax(np.abs(coef), initial=0.0)
    smallest = sizes.min() if len(sizes) else largest or 1.0
    decimals = max(digits, 1 - math.floor(math.log10(smallest)))
    return f".{decimals}f" if decimals <= max(digits, 7) and largest < 1e9 else f".{digits}e"
