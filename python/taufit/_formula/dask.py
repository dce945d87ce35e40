"""A formula on a Dask frame. One read finds its levels and knots, and the workers then encode.

Each partition sends a row for each level of each factor. For a term that learns from the rows it
sends the term's columns whole, since a knot is an exact quantile, which nothing smaller gives.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from taufit._base.extras import import_extra
from taufit._base.refusal import NotOfferedError, refuse
from taufit._base.types import Mask
from taufit._dask.collect import MOST_BYTES
from taufit._dask.partitions import Partitions, column_labels, joined, only_columns
from taufit._dask.pieces import Pieces
from taufit._formula.causal import learns
from taufit._formula.columns import either, missing_in, take
from taufit._formula.design import as_numeric, encoding_of, evaluate_response
from taufit._formula.encoding import Encoding, complete
from taufit._formula.expression import Expression
from taufit._formula.factor import evaluate, missing_in_any
from taufit._formula.frame import Frame, taken
from taufit._formula.parse import parse
from taufit._formula.smooth import Smooth
from taufit._formula.variables import Discrete, Numeric
from taufit._input.arrays import refuse_dask


@dataclass(frozen=True)
class Encoder:
    """Turns the pieces "data" and "weights" of a partition into its complete X, y and weights."""

    response: Expression
    encoding: Encoding

    def __call__(self, pieces: Pieces) -> Pieces:
        others = dict(pieces)
        data, x, y, rows = others.pop("data"), None, np.empty(0), None
        if len(data):
            frame = Frame(data, "data", kept=False)
            response = evaluate_response(self.response, frame, learn=False)
            gaps = missing_in_any([response, *_weights(pieces, frame)], 1)
            x, missing, _ = self.encoding.encode(frame, "data", incomplete=gaps)
            response.keep(rows := complete(missing))
            y = response.columns(False)[0]
        if rows is not None:
            others = {name: taken(piece, rows) for name, piece in others.items()}
        index = data.index if rows is None else data.index[rows]
        return others | {"X": x and x.dense(), "y": pd.Series(y, index, copy=False)}


class DaskDesign(NamedTuple):
    """What a model needs from a formula on Dask."""

    # The columns that the formula reads, and the weights as data.
    data: Any
    weights: Any
    encoder: Encoder
    intercept: bool
    names: list[str]
    # The complete rows of each partition, and the number of the others.
    lengths: list[int]
    incomplete_rows: int


class _Sample(NamedTuple):
    """What one partition sends for one term: rows of the term's columns."""

    rows: pd.DataFrame
    # Whether they are all its rows, as for a term that learns or that fails on these alone.
    whole: bool = False
    error: str | None = None


class _Seen(NamedTuple):
    """One partition's survey. It is complete as far as the terms that learn nothing tell."""

    place: int
    rows: int
    complete: Mask | int
    samples: list[_Sample]


def dask_design(
    formula: str, data: Any, weights: Any, fit_intercept: object, scope: Mapping[str, Any]
) -> DaskDesign:
    """Read the frame once, and return the encoding that it would have in memory."""
    named = [weights] if isinstance(weights, str) else []
    if named:
        weights = only_columns(data, named, "data").iloc[:, 0]
    columns = list(column_labels(data, "data"))
    parsed, unread = parse(formula, columns, named), Frame.of_names(columns, "data")
    if parsed.absorbed:
        refuse("a term after '|'", "on Dask collections; write the effects as C(name)")
    expressions = [_checked(Expression.bind(text, unread, scope)) for text in parsed.texts]
    data = only_columns(data, [name for one in expressions for name in one.columns], "data")

    partitions = Partitions({"data": data, "weights": weights})
    seen: list[_Seen] = partitions.reduce(_survey, _merge, expressions)
    values = _learnt(expressions, [one for one in seen if one.rows])
    encoding, intercept = encoding_of(formula, parsed, expressions, values[1:], fit_intercept)
    lengths = [int(np.sum(one.complete)) for one in seen]
    encoder, left_out = (
        Encoder(expressions[0], encoding),
        sum(one.rows for one in seen) - sum(lengths),
    )
    return DaskDesign(
        data, weights, encoder, intercept, encoding.names(values[1:]), lengths, left_out
    )


def _checked(expression: Expression) -> Expression:
    if expression.syntax.lags:
        _refuse_neighbours(expression)
    for name, value in expression.bound.items():
        refuse_dask(value, f"{name!r}, which is no column of data,")
    return expression


def _refuse_neighbours(expression: Expression) -> NoReturn:
    refuse(
        f"the term {expression.text}",
        "on Dask collections, since its value in a row depends on rows that may be in another "
        "partition. Make it a column of the frame",
    )


def _evaluate(expressions: list[Expression], position: int, frame: Frame) -> Numeric | Discrete:
    """Return a term's value, as it learns from these rows."""
    expression = expressions[position]
    if position == 0:
        return evaluate_response(expression, frame, learn=True)
    if isinstance(value := evaluate(expression, frame, learn=True), Smooth):
        refuse(f"the smooth term {value.name}", "on Dask collections; write ns(x, df=5)")
    return value


def _weights(pieces: Pieces, frame: Frame) -> list[Numeric]:
    return [as_numeric(pieces["weights"], "weights", frame)] if "weights" in pieces else []


def _survey(pieces: Pieces, place: int, shared: list[Expression]) -> list[_Seen]:
    data, expressions = pieces["data"].rename(columns=str), copy.deepcopy(shared)
    if not len(data):
        return [_Seen(place, 0, 0, [])]
    frame, plain, samples = Frame(data, "data", kept=False), {}, {}
    for position, expression in enumerate(expressions):
        whole = _Sample(data[expression.columns], whole=True)
        try:
            value = _evaluate(expressions, position, frame)
        except NotOfferedError:
            raise
        except ValueError as error:  # such as a spline of too few distinct values
            samples[position] = whole._replace(error=str(error))
            continue
        if learns(expression):
            samples[position] = whole
        elif expression.mixes_rows():
            _refuse_neighbours(expression)
        else:
            plain[position] = value

    missing = missing_in_any([*plain.values(), *_weights(pieces, frame)], 1)
    for position in samples:
        for name in () if expressions[position].syntax.handles_missing else samples[position].rows:
            missing = either(missing, missing_in(frame.held(name)))
    kept = np.ones(len(data), np.bool_) if missing is None else ~missing
    counted = kept if samples else int(np.count_nonzero(kept))
    rows = np.flatnonzero(kept)
    for position, value in plain.items():
        chosen = rows[:1]
        if isinstance(value, Discrete):
            last = np.full(len(value.labels.values), -1)
            last[take(value.labels.codes, rows)] = rows
            chosen = last[last >= 0]
        samples[position] = _Sample(data[expressions[position].columns].take(chosen))
    return [_Seen(place, len(data), counted, [samples[j] for j in range(len(expressions))])]


def _merge(results: list[list[_Seen]], expressions: list[Expression]) -> list[_Seen]:
    seen: list[_Seen] = joined(results)
    sizes = np.zeros(len(expressions))
    for one in seen:
        for position, sample in enumerate(one.samples):
            sizes[position] += sample.rows.memory_usage(index=False).sum() if sample.whole else 0
    if sizes.sum() > MOST_BYTES:
        raise ValueError(
            f"the term {expressions[sizes.argmax()].text} learns from all the rows of its columns, "
            f"and such columns may take at most {MOST_BYTES >> 30} GiB. Write its numbers out, as "
            "in I((x - 20) / 5) or ns(x, knots=[10, 20], lower_bound=0, upper_bound=30)"
        )
    return seen


def _learnt(expressions: list[Expression], seen: list[_Seen]) -> list[Numeric | Discrete]:
    """Return each term's value on its samples. The gaps in these are marked in ``seen``."""
    concat = import_extra("dask.dataframe.dispatch", "dask", "A Dask data frame").concat
    _require_complete_rows(seen)
    values, senders = [], []
    for position, expression in enumerate(expressions):
        senders.append(own := _senders(seen, position))
        rows = concat([one.samples[position].rows for one in own or seen], ignore_index=True)
        values.append(value := _evaluate(expressions, position, Frame(rows, "data", kept=False)))
        if expression.mixes_rows():
            _refuse_neighbours(expression)
        if (missing := missing_in_any([value])) is not None and own:
            ends = np.cumsum([one.rows for one in own])
            for one, gaps in zip(own, np.split(missing, ends[:-1]), strict=True):
                np.asarray(one.complete)[gaps] = False
    _require_complete_rows(seen)
    for value, own in zip(values, senders, strict=True):
        if isinstance(value, Discrete):
            value.keep(
                np.flatnonzero(np.concatenate([one.complete for one in own])) if own else None
            )
    return values


def _senders(seen: list[_Seen], position: int) -> list[_Seen]:
    """Return the partitions that sent all their rows for a term, having raised a true error."""
    senders = [one for one in seen if one.samples[position].whole]
    errors = [one.samples[position].error for one in senders]
    if senders and all(errors) and len(senders) < len(seen):
        raise ValueError(f"in partition {senders[0].place}, {errors[0]}")
    return senders


def _require_complete_rows(seen: list[_Seen]) -> None:
    if not any(np.any(one.complete) for one in seen):
        raise ValueError("data has no complete rows" if seen else "data has no rows")
