"""The result of a formula with smooth terms."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice, as_flag
from taufit._base.public import public
from taufit._base.refusal import refuse
from taufit._estimators.additive.summary import AdditiveSummary, Flexibility, half_widths
from taufit._estimators.additive.sums import Penalised
from taufit._estimators.linear.restricted import Multipliers, RestrictedFit
from taufit._fit.curves import band_summary
from taufit._fit.exact import QuantileFit
from taufit._fit.linear import model_of
from taufit._inference.methods import Request, summarize
from taufit._inference.reported import position_of
from taufit._inference.summary import Summary
from taufit._report.terms import Piece, plot_terms, terms_frame

if TYPE_CHECKING:
    from taufit._formula.expression import Expression


class SmoothTerm(NamedTuple):
    """One ``s(...)`` or ``te(...)`` of a fit; see `AdditiveFit.smooths`."""

    name: str
    # The text of its one or two variables, and of ``by``.
    variables: list[str]
    by: str | None
    # The levels of ``by`` as text, if it is a factor.
    by_levels: list[str]
    # The positions of its coefficients in ``coef``, and whether each is penalised.
    positions: list[int]
    penalised: list[bool]
    # The ``l1`` of the penalised ones, at all levels, and whether the data chose it.
    penalty: float
    tuned: bool
    shapes: list[str]


class Smoothing(NamedTuple):
    """The smooth terms of a fit, in the order of their coefficients."""

    smooths: list[SmoothTerm]


@public
class AdditiveFit(RestrictedFit):
    """The `RestrictedFit` of a formula with ``s(...)`` or ``te(...)``.

    A term's roughness is an ``l1`` on its coefficients, and its shape is rows of constraints after
    any that were given, so the proof is that of a `RestrictedFit`.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> x = np.linspace(0, 6, 500)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 500)
    >>> fit = tf.rq("y ~ s(x)", {"x": x, "y": y})
    >>> fit.predict({"x": [1.57, 4.71]}).round(1)
    array([ 1., -1.])
    >>> list(fit.smooths)
    ['s(x)']
    """

    _saved: ClassVar = {"smoothing": Smoothing}
    _smoothing: Smoothing

    def __init__(self, fit: QuantileFit, smoothing: Smoothing) -> None:
        # A fit with effects has no limits, and so no multipliers of its own.
        vars(self).update(_multipliers=Multipliers.of_no_limits(model_of(fit)))
        vars(self).update(vars(fit), _smoothing=smoothing)

    @property
    def smooths(self) -> dict[str, SmoothTerm]:
        """A record for each smooth term, by name.

        It has the term's ``variables``, ``by``, ``by_levels`` and ``shapes``; the ``positions`` of
        its coefficients, and which are ``penalised``; its ``penalty``, and whether it was
        ``tuned``.
        """
        return {term.name: term for term in self._smoothing.smooths}

    def summary(
        self,
        se: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        *,
        weight_type: str = "sampling",
        threads: int | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> AdditiveSummary:
        """Estimate standard errors, and each smooth term's effective degrees of freedom.

        The arguments are those of `QuantileFit.summary`, with ``se`` "smooth", the default, or
        "hac". The errors allow for the bias of smoothing. They take the penalties as given, and
        ignore shapes and ``noncrossing``.
        """
        if reason := self._no_summary():
            refuse("summary", reason)
        if se is not None:
            as_choice(se, "se", ("smooth", "hac"))
        given = {
            name: one for name, one in (options | {"cluster": cluster}).items() if one is not None
        }
        terms = [term.positions for term in self._smoothing.smooths]
        rows = Penalised(self._model, self._training, self.l1, terms)
        request = Request(se, level, weight_type, threads, progress, given)
        summary = summarize(self._model, rows, self._losses_for_r1, request)
        edf = np.array([rows.edf[:, positions].sum(axis=1) for positions in terms])
        flexibility = Flexibility(list(self.smooths), edf, self._linear_positions)
        return AdditiveSummary(summary, self._training, flexibility)

    def terms_frame(self, terms: Any = None, *, band: bool | Summary | None = None) -> Any:
        """Return the numbers behind `plot_terms`, as a pandas data frame.

        Its columns are term, by, tau, x, z, effect, lower and upper. ``by`` is the level of a
        factor, and ``z`` is the second variable of a surface.
        """
        return terms_frame(self._pieces(terms, band), self._model.levels)

    def plot_terms(
        self,
        terms: Any = None,
        *,
        band: bool | Summary | None = None,
        tau: Any = None,
        rug: bool = True,
        ax: Any = None,
    ) -> NDArray[Any]:
        """Draw what each smooth term adds to the quantiles. This needs the ``plot`` extra.

        Parameters
        ----------
        terms : str, int or list, optional
            Names or positions in `smooths`. By default, all.
        band : bool or Summary, optional
            Whether to draw 95% bands; or this fit's summary, for its errors and its level. A
            surface is hatched where its band includes 0. By default a fit with its rows has bands.
        tau : float or list of float, optional
            The levels to draw. By default, all. A surface shows the one nearest the median.
        rug : bool, default True
            Whether to mark the training rows, if the fit has them.
        ax : matplotlib.axes.Axes or array of them, optional
            One for each panel. By default, those of a new figure.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            One for each term, or for each level of its ``by``.
        """
        from taufit._formula.smooth_grid import on_rows

        levels, source = self._model.levels, self._training.source
        wanted = levels if tau is None else np.ravel(tau).tolist()
        if not (chosen := [position_of(one, levels, "tau") for one in wanted]):
            raise ValueError("tau is empty")
        pieces = [
            one._replace(effect=one.effect[:, chosen], half_widths=one.half_widths[:, chosen])
            for one in self._pieces(terms, band)
        ]
        rugs = {}
        if as_flag(rug, "rug") and source is not None:
            weights = self._training.rows("fit.plot_terms").weights
            counted = slice(None) if weights is None else weights > 0
            for name in {piece.term for piece in pieces}:
                rugs[name] = [one[counted] for one in on_rows(self._expression(name), source)]
        return plot_terms(pieces, [levels[k] for k in chosen], rugs, ax)

    def _pieces(self, terms: Any, band: object) -> list[Piece]:
        from taufit._formula.smooth_grid import on_grid

        model, pieces, chosen = self._model, [], self._chosen(terms)
        if band is None:
            band = self._training.source is not None and not self._no_summary()
        summary = band_summary(model, band, self.summary)
        for term in chosen:
            labels: list[str | None] = [*term.by_levels] or [None]
            for level, label in enumerate(labels):
                grid = on_grid(self._expression(term.name), term.by is not None, level)
                columns = np.zeros((len(grid.columns), model.coef.shape[1]))
                columns[:, term.positions] = grid.columns
                effect = columns @ model.coef.T
                half = np.nan * effect if summary is None else half_widths(summary, columns)
                pieces.append(Piece(term.name, label, term.variables, grid.points, effect, half))
        return pieces

    def _chosen(self, terms: Any) -> list[SmoothTerm]:
        smooths = self._smoothing.smooths
        if terms is None:
            return smooths
        known = {key: term for i, term in enumerate(smooths) for key in (i, term.name)}
        keys: list[Any] = [terms] if isinstance(terms, (str, int, np.integer)) else list(terms)
        if not keys or not all(key in known for key in keys):
            raise ValueError(f"terms must be some of {list(self.smooths)}, not {terms!r}")
        return [known[key] for key in keys]

    def _expression(self, name: str) -> "Expression":
        encoding: Any = self._model.schema.formula
        factors: list[Expression] = encoding.factors
        return next(factor for factor in factors if factor.name == name)

    @property
    def _linear_positions(self) -> list[int]:
        smooth = {j for term in self._smoothing.smooths for j in term.positions}
        return [j for j in range(self._model.coef.shape[1]) if j not in smooth]

    def _no_summary(self) -> str | None:
        """Return why the errors do not hold, if the user's own penalty or limits have a part."""
        from taufit._formula.smooth_grid import shape_rows

        first, limits = int(self._model.schema.intercept), self._multipliers
        if any(self.l1[j - first] for j in self._linear_positions if j >= first):
            return "with l1 on the linear terms, which it shrinks and selects. Refit without it"
        shaped = [term for term in self._smoothing.smooths if term.shapes]
        own = limits.constraints.shape[1]
        own -= sum(shape_rows(self._expression(term.name), term.shapes) for term in shaped)
        if limits.bounds.any() or limits.constraints[:, : max(own, 0)].any():
            return "where bounds or constraints bind. Refit without them"
        return None

    def _no_inference(self) -> str | None:
        return "for an additive model; use the errors and tests of fit.summary()"

    def _check(self) -> None:
        super()._check()
        known = range(self._model.coef.shape[1])
        for term in self._smoothing.smooths:
            if len(term.positions) != len(term.penalised) or set(term.positions) - set(known):
                raise ValueError(f"the positions of {term.name} do not match the coefficients")
