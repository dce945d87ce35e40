"""Tests of one fitted model against a larger one."""

from dataclasses import replace
from typing import Any

import numpy as np

from taufit import _core
from taufit._base.arguments import as_choice, as_flag
from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._fit.exact import QuantileFit
from taufit._fit.linear import Parts, parts_of
from taufit._fit.nesting import restrictions
from taufit._inference.hypothesis import HypothesisTest, f_test, level_labels
from taufit._inference.rank import residual_df

_RANK_OPTIONS = ("iid", "threads", "progress")


def nested_test(
    smaller: QuantileFit, larger: QuantileFit, test: str = "wald", **options: Any
) -> HypothesisTest:
    """Test whether a larger model adds anything to a smaller one, at each of their levels.

    Parameters
    ----------
    smaller, larger : QuantileFit
        Fits with the same rows, response, weights and levels. Each column of the smaller must be
        a combination of the columns of the larger.
    test : {"wald", "rank"}, default "wald"
        The Wald test on the larger fit, or the rank-score test, which needs no density.
    **options
        For "wald", those of `QuantileFit.summary`, such as ``se`` and ``cluster``. For "rank",
        ``iid`` (default True: all rows have the same spread), ``threads`` and ``progress``.

    Returns
    -------
    HypothesisTest
        With a statistic and a p-value for each level, if the fits have a sequence of them.

    Raises
    ------
    ValueError
        If the fits are not nested, their training arrays have changed, or one was unpickled.

    Examples
    --------
    >>> import numpy as np
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> line = tf.quantile_regression(engel.data, engel.target)
    >>> curve = tf.quantile_regression(np.hstack([engel.data, engel.data**2]), engel.target)
    >>> tf.nested_test(line, curve, "rank")
    Rank-score test of nested models, F(1, 232) = 2.792, p = 0.0961
    """
    for name, fit in (("smaller", smaller), ("larger", larger)):
        if not isinstance(fit, QuantileFit):
            raise TypeError(f"{name} must be a QuantileFit, not {type(fit).__name__}")
    by_ranks = as_choice(test, "test", ("wald", "rank")) == "rank"
    if by_ranks and (unused := [name for name in options if name not in _RANK_OPTIONS]):
        raise ValueError(f"{unused[0]} does not apply to test='rank'")
    parts = parts_of(smaller, "nested_test"), parts_of(larger, "nested_test")
    rows = restrictions(*parts)
    if by_ranks:
        return _rank_test(*parts, rows, **options)
    return replace(larger.summary(**options).wald_test(rows), name="Wald test of nested models")


def _rank_test(
    smaller: Parts,
    larger: Parts,
    rows: Floats,
    iid: object = True,
    threads: object = None,
    progress: object = None,
) -> HypothesisTest:
    data, proof = larger.training.solved("nested_test")
    df = len(rows), residual_df(larger.model, data)
    settings = as_flag(iid, "iid"), larger.training.workers(threads)
    restricted = (
        smaller.training.solved("nested_test").data.x.values,
        smaller.model.schema.intercept,
    )
    with reporting(progress, len(larger.model.levels), "level") as report:
        squares = _core.rank_test(
            proof, data.x.values, data.y, data.weights, restricted, rows, *settings, report
        )
    statistics = np.array(squares) / len(rows)
    return f_test("Rank-score test of nested models", statistics, df, level_labels(larger.model))
