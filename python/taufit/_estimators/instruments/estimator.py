"""Quantile regression with instrumental variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from taufit._base.arguments import as_levels, as_threads
from taufit._base.types import Floats
from taufit._base.warnings import CollinearityWarning, IdentificationWarning, warn
from taufit._estimators.instruments.problem import Problem
from taufit._estimators.instruments.reading import Instrumented, of_arrays, of_formula
from taufit._estimators.instruments.result import Identification, IVFit
from taufit._estimators.instruments.training import InstrumentedRows, coefficients, solve
from taufit._fit.given import read, warn_of_aliased
from taufit._inference.doubts import Findings
from taufit._input.data import Table, brief
from taufit._input.finite import finite_columns, response_and_weights
from taufit._model.model import Model


def iv_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    endogenous: Any = None,
    instruments: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> IVFit:
    """Fit the ``tau`` quantile of y when some regressors are endogenous, by instruments.

    With one endogenous variable this is Chernozhukov and Hansen's estimator, found exactly and
    without a grid. With several, the moment conditions are smoothed, as by Kaplan and Sun.

    Parameters
    ----------
    X : str, or array-like or data frame of shape (n, p) or (n,)
        A formula, ``"y ~ x | d ~ z"``, for exogenous x, endogenous d and instruments z. In
        ``"y ~ x | g | d ~ z"``, g has a dummy for each level. Or else the exogenous columns,
        without a column of ones; the shape may be (n, 0).
    y : array-like of shape (n,), or data frame
        The response, or the formula's data.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    endogenous, instruments : array-like or data frame with n rows
        Without a formula: the endogenous columns, and at least as many instruments. The
        coefficients, and the columns for ``predict``, are those of X and then the endogenous ones.
    weights : array-like of shape (n,) or str, optional
        Non-negative weights.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    threads, progress : optional
        As in `quantile_regression`.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    IVFit

    Raises
    ------
    ValueError, TypeError
        For bad input, or too few instruments.

    Warns
    -----
    IdentificationWarning
        If the instruments are weak, or a level has several roots, or none and so NaN coefficients.
    CollinearityWarning
        If exogenous columns or instruments are combinations of earlier ones. They are dropped.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> z, ability, noise = np.random.default_rng(1).normal(size=(3, 5000))
    >>> d = z + ability
    >>> data = {"y": 2 * d + ability + noise, "d": d, "z": z}
    >>> fit = tf.iv_quantile_regression("y ~ 1 | d ~ z", data)
    >>> fit.names, fit.coef[1].round(1).item()
    (['Intercept', 'd'], 2.0)
    """
    (levels, single), count = as_levels(tau), as_threads(threads)
    if not isinstance(X, str):
        rows = of_arrays(read(X, y, data, context, weights, fit_intercept), endogenous, instruments)
    elif endogenous is None and instruments is None:
        rows = of_formula(X, y, data, context, weights, fit_intercept)
    else:
        raise TypeError("a formula names its endogenous variables and instruments: 'y ~ x | d ~ z'")
    schema = rows.given.schema
    problem, positions, used = _independent(rows, count)
    if (solutions := solve(problem, levels, progress)) is None:
        raise ValueError(
            "too few instruments: beside the exogenous columns, they are uncorrelated with an "
            "endogenous variable or with a combination of those"
        )
    model = Model(
        schema=schema,
        tau=levels[0] if single else levels,
        coef=coefficients(solutions, positions, len(schema.names)),
        aliased=sorted(set(range(len(schema.names))).difference(positions)),
        title="Quantile regression with instruments",
        unidentified="no root of the instruments' moment conditions was found",
    )
    training = InstrumentedRows(model, rows.given, problem, positions)
    found = Identification(
        endogenous=[schema.names[j] for j in rows.endogenous],
        instruments=used,
        roots=[one.roots for one in solutions],
        bandwidths=[one.bandwidth for one in solutions],
        strength=np.atleast_1d(training.plain_strength.statistic).tolist(),
    )
    warn_of_aliased(schema, model.aliased)
    for sentence in Findings.of(model).reasons() + found.cautions(levels):
        warn(IdentificationWarning(sentence))
    return IVFit(model, training, identification=found)


def _independent(rows: Instrumented, threads: int | None) -> tuple[Problem, list[int], list[str]]:
    """Drop collinear columns. Return the rest, their positions, and the instruments' names."""
    schema, endogenous = rows.given.schema, rows.endogenous
    if not endogenous:
        raise ValueError("there is no endogenous variable; for that, use tf.quantile_regression")
    first = int(schema.intercept)
    exogenous = np.setdiff1d(np.arange(first, len(schema.names)), endogenous)
    columns, z = _matrix(rows.given.data.x), _matrix(rows.instruments)
    x, d = columns[:, exogenous - first], columns[:, np.subtract(endogenous, first)]
    y, weights = response_and_weights(rows.given.data)
    problem = Problem(y, x, d, z, weights, schema.intercept, threads)

    def free(extra: Floats) -> list[Any]:
        aliased = problem.fit(y, extra, [0.5]).aliased
        kept = ~np.isin(np.arange(x.shape[1] + extra.shape[1]) + first, aliased)
        return np.split(kept, [x.shape[1]])

    free_x, free_d = free(d)
    if not free_d.all():
        name = schema.names[endogenous[free_d.argmin()]]
        raise ValueError(f"the endogenous variable {name!r} is a combination of other regressors")
    free_z = free(z)[1] if z.shape[1] else np.empty(0, np.bool_)
    names = np.array(rows.instruments.names, dtype=object)
    dropped = f"combinations of earlier columns: {brief(names[~free_z].tolist())}"
    if free_z.sum() < len(endogenous):
        raise ValueError(
            f"too few instruments: {free_z.sum()} beside the exogenous columns, for "
            f"{len(endogenous)} endogenous" + f". These are {dropped}" * (not free_z.all())
        )
    if not free_z.all():
        warn(CollinearityWarning(f"Some instruments were dropped as {dropped}"))
    positions = [0] * first + exogenous[free_x].tolist() + endogenous
    return problem._replace(x=x[:, free_x], z=z[:, free_z]), positions, names[free_z].tolist()


def _matrix(table: Table) -> Floats:
    return np.array(finite_columns(table), np.float64).reshape(table.columns, table.rows).T
