"""From version 1, which held release 0.1.0's own objects, to the records of version 2.

Those objects are read as bare namespaces. What that release derived from them is derived here as it
was then, and must not follow later changes to the estimator.
"""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from npivo.diagnostics.records import Diagnostics, Effects
from npivo.inference.doses import DoseTable
from npivo.inference.saved import Tables
from npivo.inference.terms import all_effect_terms
from npivo.schema import Schema
from npivo.storage import schema
from npivo.storage.schema import SavedFit, SavedRows
from npivo.storage.version1_curves import published_curve, tuned_curve

_UNCHANGED = {
    "formula design",
    "formula term",
    "formula part",
    "expression",
    "schema",
    "variable",
    "dependence",
    "index",
    "effects",
    "hypothesis test",
    "instrument strength",
    "gaussian kernel",
    "matern kernel",
    "linear kernel",
}
_DROPPED_FIELD = {"encoder": "scope", "block": "group"}
_KERNEL_ROLES = {"kernel_x": "x", "kernel_o": "o", "kernel_z": "z", "kernel_o1": "o"}


def build(tag: str, fields: dict[str, Any]) -> Any:
    if tag == "saved fit":
        return _migrated(**fields)
    if tag in _DROPPED_FIELD:
        del fields[_DROPPED_FIELD[tag]]
    elif tag not in _UNCHANGED:
        return SimpleNamespace(**fields)
    return schema.build(tag, fields)


def _migrated(
    model_name: str, dataset: Any, fit: Any, outcome_rows: int | None, known: dict[str, Any]
) -> SavedFit:
    variables, held = dataset.encoder.schema, dataset.partitions.item
    if model_name == "Kernel2SLS":
        curve, other = published_curve(variables, fit.curve), fit.samples.other
        idle = [name for name, role in _KERNEL_ROLES.items() if not getattr(variables, role)]
        settings = {name: value for name, value in vars(fit.settings).items() if name not in idle}
    else:
        curve, other = tuned_curve(variables, fit.curve), None
        # No other setting was saved, and none can be read off the fit for certain.
        settings = {"pilot": not variables.proximal}
    diagnostics = known.get("diagnostics")
    effects = _effects(diagnostics, known.get("effects"))
    tables = Tables(
        known.get("covariance"),
        _lengthscales(variables, fit.lengthscales),
        effects,
        None if effects is None else _estimand(variables, known["diagnostics"]),
        diagnostics and _diagnostics(**vars(diagnostics)),
        known.get("influence"),
    )
    weak = diagnostics.weak_instruments if diagnostics else ()
    responses = tuple(
        DoseTable(each.name, kind == "slope", known[key], None)
        for each in variables.treatments
        for kind in ("response", "slope")
        if (key := f"dose {kind} of {each.name}") in known
    )
    return SavedFit(
        model_name,
        settings,
        dataset.encoder,
        sum(dataset.counts),
        outcome_rows,
        dataset.dropped,
        dataset.dependence,
        tuple(dict.fromkeys((*weak, *fit.notes, *dataset.notes))),
        curve,
        tables,
        {},
        responses,
        SavedRows(held.block, held.index, other and other.block, other and other.dependence),
        _advice(model_name, tables),
    )


def _diagnostics(
    weighted_response: Any, why_weighted: str, widening: float, **kept: Any
) -> Diagnostics:
    remark = f"At this strength the errors above are widened {widening:.2f} times."
    return Diagnostics(**kept, remark=remark if widening > 1.005 else "")


def _effects(diagnostics: Any, averages: Effects | None) -> Effects | None:
    if diagnostics is None or (effects := diagnostics.weighted_response or averages) is None:
        return None
    return Effects(effects.estimates, effects.covariance * diagnostics.widening**2)


def _estimand(variables: Schema, diagnostics: Any) -> str:
    if diagnostics.weighted_response is not None:
        return f"instrument-weighted average causal response, because {diagnostics.why_weighted}"
    terms = all_effect_terms(variables)
    if len(terms) > min(2, len(variables.treatments)):
        kinds = {"the slope": True, "each level's contrast with the first": False}
        sloped = {term.slope_in is not None for term in terms}
        what = " or ".join(kind for kind, slope in kinds.items() if slope in sloped)
    else:
        what = " and ".join(
            f"the {'slope' if term.slope_in else f'contrast {term.contrast}'} in {term.name}"
            for term in terms
        )
    source = ", through the bridge function" if variables.proximal else ""
    return f"{what}{source}, averaged over the rows and debiased"


def _lengthscales(variables: Schema, parts: tuple[Any, ...]) -> dict[str, float]:
    return {
        each.name: min((p.value for p in parts if p.variable == each.name), default=math.inf)
        for each in (*variables.x, *variables.o)
    }


def _advice(model: str, tables: Tables) -> str:
    held = {
        "intervals for predictions": tables.covariance,
        "average effects with their errors": tables.effects,
        "diagnostics": tables.diagnostics,
    }
    kept = ["predictions", *(name for name, table in held.items() if table is not None)]
    lacking = [name for name, table in held.items() if table is None]
    settings = "its settings" if model == "Kernel2SLS" else "the default settings"
    return (
        "This fit was made by npivo 0.1.0, whose intervals can be too narrow. Kept as saved: "
        f"{', '.join(kept)}. Recomputed from the saved rows, by a later estimator with {settings}: "
        f"{', '.join([*lacking, 'answers to new questions'])}. Refit the model on your data."
    )
