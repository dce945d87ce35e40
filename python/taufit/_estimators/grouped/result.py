"""The result of ``rq(..., by=)``."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag
from taufit._base.cached import cached_property
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats, Integers, Mask
from taufit._base.warnings import InferenceWarning, silenced
from taufit._estimators.batch.solve import statuses
from taufit._estimators.grouped.errors import COLUMNS, error_table, summaries
from taufit._estimators.grouped.groups import Groups, Wanted
from taufit._estimators.grouped.member import FamilyRows, without_rows
from taufit._fit.base import Fit
from taufit._fit.linear import LinearFit
from taufit._inference.summary import Summary
from taufit._input.arrays import is_dask
from taufit._input.labels import allows_unseen
from taufit._model.schema import Schema
from taufit._report.frames import coefficient_frame, with_keys
from taufit._sample.pit import pit_of_fit
from taufit._training.base import Gone


@public
class GroupedFits(Fit):
    """One fit for each of m groups, as ``rq(..., by=)`` returns them.

    ``fits[key]`` is the fit that the group's rows would get alone. With several keys, the key is a
    tuple. Iterating gives the keys in order, which is that of the arrays. Shapes are given for one
    level; with k levels, `coef` and `loss` gain a second axis.

    Examples
    --------
    >>> import taufit as tf
    >>> data = {"shop": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 6, 5, 4, 3]}
    >>> fits = tf.rq("y ~ x", data, by="shop")
    >>> list(fits), fits["b"].coef.round(6)
    (['a', 'b'], array([ 6., -1.]))
    >>> fits.predict({"shop": ["b", "a"], "x": [10, 10]}).round(6)
    array([-4., 20.])
    """

    _saved: ClassVar = {"groups": Groups, "errors": Floats | None}
    _instead = "for all the groups at once; ask it of one, as fits[key]"
    _groups: Groups
    # The default `error_table`, once it has been asked for.
    _errors: Floats | None = None
    _rows: list[FamilyRows] | None = None
    _threads: int | None = None

    def __init__(self, groups: Groups, rows: list[FamilyRows], threads: int | None) -> None:
        vars(self).update(_groups=groups, _rows=rows, _threads=threads)

    @property
    def by(self) -> list[str]:
        """The names of the keys."""
        return self._groups.keys.names

    @property
    def tau(self) -> Any:
        """The level as a float, or the k levels as an array."""
        tau = self._groups.tau
        return read_only(np.array(tau)) if isinstance(tau, list) else tau

    @property
    def coef(self) -> Floats:
        """The coefficients, of shape (m, p). NaN if the group failed, or lacks the term's level."""
        return self._by_level(self._coef)

    @property
    def loss(self) -> Floats:
        """The weighted sums of check losses, of shape (m,); NaN for a group that failed."""
        return self._by_level(self._groups.joined("loss", np.nan, len(self._groups.levels)))

    @property
    def aliased(self) -> Mask:
        """A mask of shape (m, p): the coefficients set to 0 because their column is collinear."""
        return read_only(self._groups.joined("aliased", False))

    @property
    def status(self) -> NDArray[Any]:
        """Strings, of shape (m,): "ok", or the reason why the group could not be fitted."""
        return read_only(statuses(self._groups.failures, len(self)))

    @property
    def failures(self) -> dict[Any, str]:
        """The reason of each group that could not be fitted, by its key."""
        keys = self.keys()
        return {keys[failure.position]: failure.reason for failure in self._groups.failures}

    def keys(self) -> list[Any]:
        """Return the key of every group, in order."""
        return self._groups.keys.labels()

    def items(self) -> Iterator[tuple[Any, LinearFit]]:
        """Yield the key and the fit of each group that did not fail."""
        keys = self.keys()
        return ((keys[group], self._member(group)) for group in self._fitted)

    def predict(
        self, X: Any, *, by: Any = None, rearrange: bool = True, unseen: str = "raise"
    ) -> Floats:
        """Return each row's quantiles from the fit of its own group.

        Parameters
        ----------
        X : data frame with n rows
            It has the formula's variables and the keys. A row is NaN if it lacks one of them, or
            its group failed. For a Dask frame the result is lazy.
        by : array-like of shape (n,), or several, optional
            The rows' keys, if they are not columns of ``X``.
        rearrange, unseen
            As in `QuantileFit.predict`. ``unseen`` also applies to a key that was not fitted.

        Returns
        -------
        ndarray of shape (n,), or (n, k) with the levels in the order given
        """
        from taufit._formula.groups import routed

        groups, single = self._groups, not isinstance(self._groups.tau, list)
        wanted = Wanted(as_flag(rearrange, "rearrange"), allows_unseen(unseen), self._threads)
        if is_dask(X) and by is None:
            at = partial(self.predict, rearrange=rearrange, unseen=unseen)
            shape = () if single else (len(groups.levels),)
            lazy: Floats = self._variables.on_dask(at, X, shape, self.by)
            return lazy
        frame, codes = routed(X, by, groups.keys, self._variables.formula, wanted.lenient)
        out = groups.predict(frame, codes, wanted)
        return out[:, 0] if single else out

    def pit(self, X: Any, y: Any, *, by: Any = None) -> Floats:
        """Return the level at which each ``y`` lies among its row's quantiles; see `taufit.pit`."""
        return pit_of_fit(X, y, self.predict(X, by=by, rearrange=False), self.tau)

    def summary(self, *arguments: Any, **options: Any) -> dict[Any, Summary]:
        """Return `QuantileFit.summary` of each group that has one, by key.

        Give clusters and strata as the names of columns.
        """
        keys = self.keys()
        return {keys[group]: summary for group, summary in self._summaries(arguments, options)}

    def to_frame(self, *, errors: bool = True, **options: Any) -> Any:
        """Return a pandas frame with a row for each group, level and term.

        Its columns are the keys, tau, term, coef, std_err, t_value, p_value, lower, upper and
        status. Errors are NaN where a summary has none, as under a penalty.

        Parameters
        ----------
        errors : bool, default True
            Whether to estimate the errors, which takes longer than the fits did.
        **options
            Those of `QuantileFit.summary`, such as ``cluster="week"``.
        """
        coef, columns = self._coef, {}
        if as_flag(errors, "errors"):
            table = self._error_table(options) if options else self._default_errors()
            columns = dict(zip(COLUMNS, table.reshape(len(COLUMNS), -1), strict=True))
        elif options:
            raise ValueError(f"{next(iter(options))} does not apply with errors=False")
        frame = coefficient_frame(
            coef, self.names, group=np.arange(len(self)), tau=self._groups.levels
        )
        groups = frame.pop("group").to_numpy()
        frame = with_keys(
            frame.assign(**columns, status=self.status[groups]), self._groups.keys, groups
        )
        shown = ~np.isnan(coef).ravel() | (self._owners[groups] < 0)
        return frame if shown.all() else frame[shown].reset_index(drop=True)

    def to_json(self) -> str:
        """Return JSON text, from which `from_json` restores every bit, with the default errors.

        It holds no training rows. Nor does a pickle, which has the errors only if they were found.
        """
        with silenced(InferenceWarning):
            self._default_errors()
        return super().to_json()

    def __getitem__(self, key: Any) -> LinearFit:
        group = self._groups.keys.position(key)
        if self._owners[group] < 0:
            name = self._groups.keys.describe(group)
            raise ValueError(f"the group {name} could not be fitted: {self.status[group]}")
        return self._member(group)

    def __contains__(self, key: object) -> bool:
        try:
            return self._groups.keys.position(key) >= 0
        except KeyError:
            return False

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return self._groups.keys.count_of_groups

    def __repr__(self) -> str:
        m, k, p = self._coef.shape
        return (
            f"GroupedFits: {m:,} group{'s' * (m > 1)} by {', '.join(self.by)} "
            f"({len(self._groups.failures):,} failed), {k:,} level(s), {p:,} coefficient(s)\n"
            f"{self.formula}"
        )

    @cached_property
    def _schema(self) -> Schema:
        return self._groups.schema()

    @property
    def _variables(self) -> Schema:
        return self._schema

    @cached_property
    def _coef(self) -> Floats:
        return read_only(self._groups.joined("coef", np.nan, len(self._groups.levels)))

    @cached_property
    def _owners(self) -> Integers:
        return self._groups.owners()

    @property
    def _fitted(self) -> list[int]:
        return list(np.flatnonzero(self._owners >= 0).tolist())

    def _member(self, group: int, with_frame: bool = True) -> LinearFit:
        groups, owner = self._groups, int(self._owners[group])
        if owner >= len(groups.families):
            return groups.alone[owner - len(groups.families)].fit
        family = groups.families[owner]
        place = int(family.groups.searchsorted(group))
        if self._rows is None:
            return without_rows(family, place, groups.tau)
        return self._rows[owner].refit(family, place, groups.tau, with_frame)

    def _summaries(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if self._rows is None:
            Gone().refuse("fits.summary")

        def summarize(group: int) -> Summary:
            fit = self._member(group, with_frame=bool(arguments or options))
            return fit.summary(*arguments, **{"progress": False, **options})

        return summaries(self._fitted, summarize)

    def _error_table(self, options: dict[str, Any]) -> Floats:
        return error_table(self._summaries((), options), self.names, *self._coef.shape[:2])

    def _default_errors(self) -> Floats:
        if self._errors is None and self._rows is not None:
            vars(self).update(_errors=self._error_table({}))
        if self._errors is None:
            return np.full((len(COLUMNS), *self._coef.shape), np.nan)
        return self._errors

    def _by_level(self, array: Floats) -> Floats:
        return read_only(array.view() if isinstance(self._groups.tau, list) else array[:, 0])

    def _check(self) -> None:
        if self._errors is not None:
            require_shape(self._errors, (len(COLUMNS), *self._coef.shape), "errors")
