"""Opening what 0.1.0 saved: version 1 of the JSON forms, and pickles that had no version.

Those pickles name private modules that no longer exist. `find_spec` stands in for them. In them
a public class is the class of today, and any other is a `_Former` that only holds its state.
"""

import sys
from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from taufit._base.records import fields, typed
from taufit._estimators.batch.result import Batch
from taufit._estimators.batch.solve import Failure, Outputs
from taufit._estimators.bayes.mixing import Mixing
from taufit._estimators.bayes.result import Posterior
from taufit._estimators.bayes.sampling import Level, Settings
from taufit._estimators.censored.estimator import Censored, why_unidentified
from taufit._estimators.lasso.path import Path
from taufit._estimators.linear.restricted import Multipliers
from taufit._estimators.process import Pieces, ScoreLog
from taufit._fit.exact import Solution, Vertex
from taufit._inference.bootstrap import Draws
from taufit._inference.clustering import meat_root
from taufit._inference.doubts import Findings
from taufit._inference.estimate import Errors, Intervals
from taufit._inference.roots import Covariance, of_draws
from taufit._model.effects import EffectSet
from taufit._model.model import Model
from taufit._model.schema import Schema
from taufit._training.base import Failures, Gone, Goodness

State = dict[str, Any]

_FORMER_PACKAGES = (
    *("_bayes", "_censored", "_conformal", "_dask", "_efficient", "_forest", "_inference"),
    *("_isotonic", "_quantile", "_restricted", "_sparse", "_spline"),
)
_MERGED_CLASSES = {"CensoredSummary": "Summary", "CensoredBootstrap": "Bootstrap"}
_TITLES = {
    "EfficientFit": "Efficient quantile regression",
    "BayesianFit": "Bayesian quantile regression",
}


class _Former:
    """An object of a private class. ``items`` are its fields, if it was a named tuple."""

    items: tuple[Any, ...]

    def __new__(cls, *items: Any) -> "_Former":
        self = super().__new__(cls)
        self.items = items
        return self


def _former_class(name: str) -> Any:
    if not name.lstrip("_")[:1].isupper():
        raise AttributeError(name)
    package, public = sys.modules["taufit"], _MERGED_CLASSES.get(name, name)
    return getattr(package, public) if public in package.__all__ else type(name, (_Former,), {})


class _FormerModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _former_class


def find_spec(name: str) -> ModuleSpec | None:
    """Return a stand-in for a module of taufit that was not found, if 0.1.0 may have had it."""
    if name.split(".")[1] not in _FORMER_PACKAGES:
        return None
    return ModuleSpec(name, _FormerModule(), is_package=True)


def from_first_pickle(kind: str, old: Any) -> State:
    """Return the attributes of a result of this class, from those that 0.1.0 pickled."""
    return _PICKLES[kind](kind, old)


def _schema(old: State, coef: Any) -> Schema:
    formula = old.get("_encoding")
    return Schema(
        intercept=old["_intercept"],
        width=coef.shape[-1] - old["_intercept"],
        columns=old["_column_names"],
        response=formula and formula.response,
        rows=old.get("_rows", 0),
        incomplete_rows=old.get("_incomplete_rows", 0),
        formula=formula,
    )


def _tau(old: State) -> Any:
    return old["_levels"][0] if old["_single"] else old["_levels"]


def _linear(kind: str, old: State) -> Model:
    coef, title = old["_coef"], old.get("_title") or _TITLES.get(kind, "Quantile regression")
    return Model(_schema(old, coef), _tau(old), coef, old["_aliased"], title)


def _exact(kind: str, old: State) -> State:
    model, new, l1, goodness = _linear(kind, old), dict[str, Any](), old.get("_l1", ()), None
    if effects := old.get("_effects"):
        sets = tuple(vars(one)["_set"] for one in effects.values())
        model = model._replace(effects=sets, absorbed_rank=max(old["_parameters"] - model.rank, 0))
    if "_restriction" in old:
        l1, *multipliers = old["_restriction"].items
        new["_multipliers"] = Multipliers._make([*multipliers, []])
    if totals := old.get("_totals"):
        goodness = Goodness._make([*totals.items, old["_null_losses"]])
    levels = list(map(Vertex._make, old["_records"]))
    solution = Solution(old["_method"], levels, l1 if len(l1) else None)
    return new | {"_model": model, "_training": Gone(goodness), "_solution": solution}


def _effects(_: str, old: State) -> State:
    fitted = EffectSet(old["_name"], old["_labels"], old["_values"], None)
    return {"_set": fitted, "_tau": np.asarray(old["_tau"]).tolist()}


def _censored(kind: str, old: State) -> State:
    model = _linear(kind, old)._replace(unidentified=why_unidentified(old["_has_limits"]))
    losses = old["_losses"] if old["_has_limits"] else None
    censored = Censored(old["_method"], losses, old["_censored_rows"], old["_bandwidth"])
    return {"_model": model, "_training": Gone(), "_censored": censored}


def _findings(former: _Former) -> Findings:
    names = "_levels", "_names", "missing", "_reasons", "_cautions"
    return Findings._make([*(vars(former)[name] for name in names), []])


def _bayesian(kind: str, old: State) -> State:
    levels = [Level._make(one.items) for one in old["_found"]]
    posterior = Posterior(
        levels=[
            level._replace(mixing=Mixing._make(vars(level.mixing)["items"])) for level in levels
        ],
        settings=Settings._make(getattr(old["_settings"], name) for name in Settings._fields),
        flat=old["_flat"],
        doubts=_findings(old["_doubts"]),
        observations=old["_observations"],
        weighted=old["_weighted"],
    )
    return {"_model": _linear(kind, old), "_training": Gone(), "_posterior": posterior}


def _covariance(former: _Former) -> Covariance:
    old = vars(former)
    match type(former).__name__:
        case "Bridge":
            return Covariance(old["roots"], breads=old["_breads"])
        case "Draws":
            return of_draws(old["_draws"])
        case "Separate":
            return Covariance(old["roots"], unlinked=old["_reason"], separate=True)
        case "Levels":
            return Covariance(
                old["roots"], breads=old["_bridge"] and vars(old["_bridge"])["_breads"]
            )
    breads, meat = old["_breads"], old["_joint"]
    # A summary on Dask kept the sums from which the root for all its levels follows.
    products = vars(old["_scores"]).get("_products")
    if meat is None and products and len(products[0]) == len(breads) * breads.shape[2]:
        meat = meat_root(products)[0].reshape(len(breads), breads.shape[2], -1)
    return Covariance(old["roots"], joint=None if meat is None else breads @ meat)


def _summary(_: str, old: State) -> State:
    fit, former = vars(old["_fit"]), old["_errors"]
    errors = Errors(
        se=former.se,
        description=former.title,
        covariance=_covariance(former.covariance),
        findings=_findings(old["_findings"]),
        confidence=old["_level"],
        observations=old["_rows"],
        df=old["_df"],
        intervals=former.own_table and Intervals._make(former.own_table),
        bandwidth=former.bandwidth,
        clusters=former.clusters,
        weights=former.weights,
        censored_rows=getattr(old["_fit"], "censored_rows", None),
    )
    losses = [level.loss for level in fit["_solution"].levels] if "_solution" in fit else None
    kept = {name: fit[name] for name in ("_model", "_training")}
    return kept | {"_errors": errors, "_losses": losses}


def _bootstrap(_: str, old: State) -> State:
    model, labels = vars(old["_fit"])["_model"], old["_clusters"]
    units = model.schema.rows if labels is None else len(labels)
    failures = Failures(old["_lost_rank"], old["_unbounded"])
    drawn = Draws(old["_draws"], old["_kind"], old["_seed"], units, labels, failures)
    return {"_model": model, "_drawn": drawn}


def _batch(_: str, old: State) -> State:
    failures = list(map(Failure._make, old["_reasons"].items()))
    outputs = Outputs(old["_coef"], old["_loss"], old["_unique"], old["_aliased"], None, failures)
    labels = old["_labels"]
    batch = Batch(_tau(old), outputs, labels, [len(labels)], old["_grouped"], None)
    return {"_schema": _schema(old, outputs.coef), "_batch": batch}


def _process(_: str, old: State) -> State:
    scores = ScoreLog._make(old["_scores"])
    pieces = Pieces(old["_tau"], old["_coef"], old["_loss"], old["_aliased"], scores)
    return {"_schema": _schema(old, pieces.coef), "_pieces": pieces}


def _path(_: str, old: State) -> State:
    path = Path._make([old["tau"], old["l1"], old["coef"], old["loss"], *old["_totals"].items])
    return {"_schema": _schema(old | {"_rows": path.observations}, path.coef), "_path": path}


def _surface(_: str, old: tuple[Any, ...]) -> State:
    version, *parts = old
    if version != 1:
        raise ValueError(f"this surface was saved in format {version}, which is not known")
    return dict(zip(("_x", "_y", "_increasing", "_names"), parts, strict=True))


_PICKLES: dict[str, Callable[[str, Any], State]] = {
    **dict.fromkeys(("QuantileFit", "RestrictedFit", "SparseFit", "EfficientFit"), _exact),
    "BayesianFit": _bayesian,
    "Bootstrap": _bootstrap,
    "CensoredFit": _censored,
    "Effects": _effects,
    "IsotonicSurface": _surface,
    "LassoPath": _path,
    "QuantileFits": _batch,
    "QuantileProcess": _process,
    "Summary": _summary,
}


def from_version_1(old: State) -> State:
    """Return version 2 of a fit's or a spline's JSON. Unknown fields stay, to be refused."""
    new = old | {"version": 2}
    if old["format"] == "taufit.QuantileSpline":
        x_name, y_name = new.pop("x_name"), new.pop("y_name")
        schema = {"intercept": False, "width": 1, "incomplete_rows": 0, "formula": None}
        names = {"columns": x_name and [x_name], "response": None if y_name == "y" else y_name}
        return new | schema | names
    if "fit" in new:
        plain = from_version_1(typed(new.pop("fit"), dict, "fit"))
        if "parameters" in new:
            free = len(plain["coef"][0]) - len(plain["aliased"])
            new["absorbed_rank"] = max(new.pop("parameters") - free, 0)
            new["effects"] = list(
                map(_effects_of_version_1, typed(new["effects"], list, "effects"))
            )
        else:
            new["active"] = []
        return plain | new | {"l1": new["l1"] or None}
    added = {"title": "Quantile regression", "unidentified": None, "l1": None}
    added |= {"reweighting": None}
    added |= {"effects": [], "absorbed_rank": 0}  # type: ignore[dict-item]
    if unknown := sorted(added.keys() & old.keys()):
        raise ValueError(f"it has missing or unknown fields: {unknown}")
    width = len(typed(old["coef"], list, "coef")[0]) - old["intercept"]
    response = old["formula"] and old["formula"].get("response")
    return new | added | {"width": width, "response": response}


def _effects_of_version_1(old: State) -> State:
    name, dtype, labels, values = fields(old, ("name", "dtype", "labels", "values"), "effects")
    labels = {"dtype": dtype, "values": labels}
    return {"name": name, "labels": labels, "values": values, "keys": None}
