"""One factor's values as named columns: itself, a basis, or the contrasts of its levels."""

from typing import Any

import numpy as np
from formulaic.transforms.contrasts import (
    Contrasts,
    CustomContrasts,
    SumContrasts,
    TreatmentContrasts,
)
from numpy.typing import NDArray
from scipy.sparse import csr_array  # type: ignore[import-untyped]

from taufit._base.memory import allocate
from taufit._core import is_finite
from taufit._formula.columns import (
    Labels,
    Level,
    Mask,
    Rows,
    as_level,
    either,
    missing_in,
    require_none,
    small_codes,
    take,
)
from taufit._formula.functions import Categorical
from taufit._formula.sparse import of_columns
from taufit._input.labels import glance, used_codes

Columns = list[NDArray[Any]]


class Numeric:
    """A factor with one column of numbers, or several such as a spline's basis.

    Attributes
    ----------
    missing : mask or None
        The frame's rows that have no value. It is not complete before `find_gaps`.
    spanning : bool
        Whether the columns sum to 1, and so include the intercept.
    """

    def __init__(
        self,
        name: str,
        columns: dict[Any, NDArray[Any]],
        missing: Mask | None = None,
        metadata: Any = None,
    ) -> None:
        self.name, self._columns = name, columns
        self.spanning = bool(metadata and metadata.spans_intercept)
        self._base = metadata and metadata.drop_field
        self.finite, self.missing = True, missing

    def looks_complete(self) -> bool:
        """Say whether a `glance` at each column finds only finite values."""
        return all(is_finite(glance(column), 1) for column in self._columns.values())

    def find_gaps(self, threads: int | None) -> None:
        """Add the rows that are NaN to ``missing``."""
        for column in self._columns.values():
            if column.dtype.kind == "f" and not is_finite(column, threads):
                self.finite, self.missing = False, either(self.missing, missing_in(column))

    def keep(self, rows: Rows) -> None:
        """Leave out the other rows, and raise for an infinity among these."""
        if rows is not None:
            self._columns = {key: column.take(rows) for key, column in self._columns.items()}
        for column in () if self.finite else self._columns.values():
            require_none(np.isinf(column), column, rows, self.name)

    def width(self, reduced: bool) -> int:
        """Return the number of `columns`."""
        return len(self._columns) - reduced

    def filled(self, reduced: bool) -> float:
        """Return about how many of the `columns` are not zero in a row."""
        return self.width(reduced)

    def names(self, reduced: bool) -> list[str]:
        """Return the names of the `columns`."""
        return [self.name if key is None else f"{self.name}[{key}]" for key in self._keys(reduced)]

    def columns(self, reduced: bool) -> Columns:
        """Return the columns; if ``reduced``, less the one that an intercept makes redundant."""
        return [self._columns[key] for key in self._keys(reduced)]

    def matrix(self, reduced: bool) -> Any:
        """Return the `columns` as a sparse matrix."""
        return of_columns(self.columns(reduced))

    def _keys(self, reduced: bool) -> list[Any]:
        return [key for key in self._columns if not (reduced and key == self._base)]


class Discrete:
    """A factor with levels. It is kept and made into columns as a `Numeric` is."""

    spanning = True

    def __init__(self, name: str, value: Categorical, missing: Mask | None) -> None:
        self.name = name
        self.labels: Labels = value.data
        self._listed = None if value.levels is None else list(map(as_level, value.levels))
        self._contrasts = _as_contrasts(value.contrasts)
        self.missing = either(missing, missing_in(self.labels))
        # Contrasts that the user wrote have a row for each declared level, even an unused one.
        self.custom = isinstance(self._contrasts, CustomContrasts)
        if self.custom and self._listed is None and self.labels.declared:
            self._listed = list(map(as_level, self.labels.values))

    def miss_unseen(self, levels: list[Level]) -> None:
        """Count a row as missing if it has none of the fitted ``levels``."""
        fitted = set(levels)
        unseen = np.array([as_level(one) not in fitted for one in self.labels.values] + [True])
        if unseen[:-1].any() and (rows := unseen[self.labels.codes]).any():
            self.missing = either(self.missing, rows)

    def keep(self, rows: Rows, levels: list[Level] | None = None) -> None:
        """Code these rows by the fitted ``levels``, or else by those that they have."""
        codes = take(self.labels.codes, rows)
        used = used_codes(codes, len(self.labels.values))
        found = list(map(as_level, self.labels.values[used]))
        problem = "is not among its levels" if levels is None else "was not in the fitted rows"
        if levels is None:
            with_unused = self.custom and len(self._listed or ()) == len(self._contrasts.contrasts)
            present = set(self._listed or () if with_unused else found)
            levels = [level for level in self._listed or found if level in present]
        self.levels = list(dict.fromkeys(levels))
        position = {level: i for i, level in enumerate(self.levels)}
        places = [position.get(level, -1) for level in found]
        recode = small_codes(np.zeros(len(used)), len(position))
        recode[used] = places
        unchanged = codes.dtype == recode.dtype and places == list(range(len(used)))
        self.codes = codes if unchanged else recode.take(codes)
        if -1 in places:
            first = int(self.codes.argmin())
            label = as_level(self.labels.values[codes[first]])
            known = ", ".join(map(repr, self.levels[:10])) + ", ..." * (len(self.levels) > 10)
            raise ValueError(
                f"{self.name} has the level {label!r} at row "
                f"{first if rows is None else rows[first]}, which {problem} ({known})"
            )

    def width(self, reduced: bool) -> int:
        """Return the number of `columns`."""
        if self.custom and reduced:
            return int(self._contrasts.contrasts.shape[-1])
        return len(self.levels) - reduced

    def filled(self, reduced: bool) -> float:
        """Return about how many of the `columns` are not zero in a row."""
        if self._is_dummies(reduced):
            return 1
        if self.custom:
            return int(np.count_nonzero(self._contrasts.contrasts)) / len(self.levels)
        # The rows of one level have -1 in every column.
        return 2 if isinstance(self._contrasts, SumContrasts) else self.width(reduced)

    def names(self, reduced: bool) -> list[str]:
        """Return the names of the `columns`."""
        keys = self._keys(reduced)
        pattern = self._contrasts.get_factor_format(self.levels, reduced_rank=reduced)
        return [pattern.format(name=self.name, field=key) for key in keys]

    def columns(self, reduced: bool) -> Columns:
        """Return an indicator of each level or, if ``reduced``, the contrasts."""
        shape, what = (self.width(reduced), len(self.codes)), f"the columns of {self.name}"
        if self._is_dummies(reduced):
            # The core reads booleans, which take an eighth of the memory.
            wanted = self._indicated(reduced)[:, None]
            return list(np.equal(wanted, self.codes, out=allocate(shape, what, np.bool_)))
        matrix = np.asarray(self._contrasts.get_coding_matrix(self.levels), dtype=np.float64)
        return list(matrix.T.take(self.codes, axis=1, out=allocate(shape, what), mode="clip"))

    def matrix(self, reduced: bool) -> Any:
        """Return the `columns` as a sparse matrix."""
        if self._is_dummies(reduced):
            wanted = self._indicated(reduced)
            entries = np.ones(len(wanted)), (wanted, np.arange(len(wanted)))
            coding = csr_array(entries, shape=(len(self.levels), len(wanted)))
        else:
            given = self._contrasts.get_coding_matrix(self.levels, sparse=True)
            coding = csr_array(given, dtype=np.float64)
        return coding[self.codes]

    def _is_dummies(self, reduced: bool) -> bool:
        return not reduced or isinstance(self._contrasts, TreatmentContrasts)

    def _indicated(self, reduced: bool) -> NDArray[Any]:
        """Return the code of the level that each dummy stands for."""
        position = {level: i for i, level in enumerate(self.levels)}
        return np.array([position[key] for key in self._keys(reduced)], dtype=self.codes.dtype)

    def _keys(self, reduced: bool) -> Any:
        """Return what each column is named for, having checked the contrasts."""
        contrasts, levels = self._contrasts, self.levels
        if self.custom and reduced and len(contrasts.contrasts) != len(levels):
            raise ValueError(
                f"{self.name} has bad contrasts: they have {len(contrasts.contrasts)} rows, "
                f"for {len(levels)} levels"
            )
        if reduced and len(levels) == 1:
            raise ValueError(
                f"{self.name} has only the level {levels[0]!r} in the complete rows, "
                "so it has no effect to estimate"
            )
        try:
            return (
                contrasts.get_coding_column_names(levels, reduced_rank=True) if reduced else levels
            )
        except ValueError as error:
            raise ValueError(f"{self.name} has bad contrasts: {error}") from None


def _as_contrasts(given: Any) -> Any:
    if given is None:
        return TreatmentContrasts()
    if isinstance(given, type) and issubclass(given, Contrasts):
        return given()
    return given if isinstance(given, Contrasts) else CustomContrasts(given)
