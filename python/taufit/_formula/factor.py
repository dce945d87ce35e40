"""One factor's values as named columns: itself, a basis, or the contrasts of its levels."""

import ast
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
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
from taufit._formula.budget import Budget
from taufit._formula.columns import (
    Labels,
    Level,
    Mask,
    Rows,
    as_level,
    either,
    missing_in,
    read_column,
    require_none,
    small_codes,
    take,
    to_labels,
)
from taufit._formula.evaluation import Evaluation
from taufit._formula.expression import Expression
from taufit._formula.frame import Frame
from taufit._formula.functions import Categorical
from taufit._formula.inputs import operand, whole_column
from taufit._formula.mixing import doubt
from taufit._formula.sparse import of_columns
from taufit._formula.values import columns_of
from taufit._input.arrays import is_readable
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
        self._finite, self.missing = True, missing

    def looks_complete(self) -> bool:
        """Say whether a `glance` at each column finds only finite values."""
        return all(is_finite(glance(column), 1) for column in self._columns.values())

    def find_gaps(self, threads: int | None) -> None:
        """Add the rows that are NaN to ``missing``."""
        for column in self._columns.values():
            if column.dtype.kind == "f" and not is_finite(column, threads):
                self._finite, self.missing = False, either(self.missing, missing_in(column))

    def keep(self, rows: Rows) -> None:
        """Leave out the other rows, and raise for an infinity among these."""
        if rows is not None:
            self._columns = {key: column.take(rows) for key, column in self._columns.items()}
        for column in () if self._finite else self._columns.values():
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
        self._labels: Labels = value.data
        self._listed = None if value.levels is None else list(map(as_level, value.levels))
        self._contrasts = _as_contrasts(value.contrasts)
        self.missing = either(missing, missing_in(self._labels))
        # Contrasts that the user wrote have a row for each declared level, even an unused one.
        self.custom = isinstance(self._contrasts, CustomContrasts)
        if self.custom and self._listed is None and self._labels.declared:
            self._listed = list(map(as_level, self._labels.values))

    def keep(self, rows: Rows, levels: list[Level] | None = None) -> None:
        """Code these rows by the fitted ``levels``, or else by those that they have."""
        codes = take(self._labels.codes, rows)
        used = used_codes(codes, len(self._labels.values))
        found = list(map(as_level, self._labels.values[used]))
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
            label = as_level(self._labels.values[codes[first]])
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


def evaluate(
    expression: Expression,
    frame: Frame,
    learn: bool,
    discrete: bool = False,
    budget: Budget | None = None,
) -> Numeric | Discrete:
    """Evaluate a factor on all the rows. If ``discrete``, even numbers are taken as labels."""
    name = expression.name
    if budget:
        budget.spend(frame.rows)
    value: Any
    missing = None
    if isinstance(tree := expression.syntax.tree, ast.Name):
        value = whole_column(expression, frame, tree.id, learn, discrete)
    else:
        value, missing = _computed(expression, frame, learn, budget)
    plain = type(value) is np.ndarray and value.shape == (frame.rows,) and is_readable(value)
    if plain and not discrete:
        return Numeric(name, {None: value}, missing)
    metadata = None
    if type(value) is FactorValues:
        metadata, value = value.__formulaic_metadata__, value.__wrapped__
    discrete = discrete or bool(metadata and metadata.kind.value == "categorical")

    def column(part: Any) -> Any:
        if not isinstance(part, Labels):
            if np.shape(part) != (frame.rows,):
                raise ValueError(
                    f"the term {name} must give a value for each of the {frame.rows:,} rows, "
                    f"but has shape {np.shape(part)}"
                )
            if isinstance(part, pd.Series) and not part.index.is_monotonic_increasing:
                raise ValueError(f"the term {name} changes the order of the rows")
            part = read_column(part, name)
        return part

    if isinstance(value, Categorical):
        return Discrete(name, value._replace(data=to_labels(column(value.data), name)), missing)
    if isinstance(value, np.ndarray) and value.ndim == 2:
        keys = (metadata and metadata.column_names) or range(value.shape[1])
        value = dict(zip(keys, value.T, strict=True))
    several = isinstance(value, (dict, pd.DataFrame))
    parts = {key: column(part) for key, part in value.items()} if several else {None: column(value)}
    if not several and (discrete or isinstance(parts[None], Labels)):
        labels = to_labels(parts[None], name)
        if labels.dates and not discrete:
            raise TypeError(
                f"{name} holds dates or durations; make numbers of them, or write C({name}) for a "
                "level each"
            )
        return Discrete(name, Categorical(labels), missing)
    if any(isinstance(part, Labels) for part in parts.values()):
        raise TypeError(f"the term {name} gives several columns, so they must be numeric")
    return Numeric(name, parts, missing, metadata)


def _computed(
    expression: Expression, frame: Frame, learn: bool, budget: Budget | None
) -> tuple[Any, Mask | None]:
    """Return a term's value, and the rows that are missing even if the value does not show it."""
    syntax, arrays, gaps = expression.syntax, {}, []
    labelled = next(iter(syntax.values)) if expression.is_labelled_column else None
    labels = None if labelled is None else whole_column(expression, frame, labelled, learn, True)
    for name, uses in syntax.values.items():
        if name not in expression.columns or (name == labelled and uses == 1):
            continue
        arrays[name], missing = operand(expression, frame, name, learn)
        gaps += [missing] if name in syntax.unlagged else []
        if budget:
            budget.credit(arrays[name])
    evaluation = Evaluation(expression, frame.rows, arrays, learn, budget, labels)
    # The log of a negative number is NaN, and the row then counts as incomplete.
    with np.errstate(all="ignore"):
        try:
            value = evaluation.value(syntax.tree)
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"the term {expression.text} cannot be evaluated: {error}") from error
        if learn:
            expression.mixing = doubt(evaluation, value)
    if syntax.handles_missing or (evaluation.lags and expression.types is None):
        return value, None
    gaps += (
        missing_in(one) for lag in evaluation.lags.values() for one in columns_of(lag).values()
    )
    return value, reduce(either, gaps, None)


def missing_in_any(values: list[Numeric | Discrete], threads: int | None = 1) -> Mask | None:
    """Return the mask of the rows that some factor has no value for, or None if there are none."""
    missing = None
    for value in values:
        if isinstance(value, Numeric):
            value.find_gaps(threads)
        missing = either(missing, value.missing)
    return missing


def _as_contrasts(given: Any) -> Any:
    if given is None:
        return TreatmentContrasts()
    if isinstance(given, type) and issubclass(given, Contrasts):
        return given()
    return given if isinstance(given, Contrasts) else CustomContrasts(given)
