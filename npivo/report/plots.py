"""What each plot of a fit shows, as a chart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.naming import Named, by_term
from npivo.data.options import check_alpha, choose
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.effects import in_user_units, warn_if_unidentified
from npivo.inference.first_stage import first_stage_curve
from npivo.inference.heterogeneity import Bins, binned_effects, effect_curve
from npivo.inference.prediction import Prediction
from npivo.inference.questions import as_list, by_name, choose_one
from npivo.inference.responses import DoseRequest, Response
from npivo.inference.restrictions import shaped_band
from npivo.inference.rivals import Rival, linear_curve, rival_of, uninstrumented_curve
from npivo.inference.terms import Term
from npivo.report.chart import COLOURS, GREY, Axis, Chart, Layer, no_effect, percent, reaches, table
from npivo.schema import level_label

_EFFECT_BINS, _RUG_MARKS = 5, 500


@dataclass(frozen=True)
class Request:
    """The arguments of `Results.plot`."""

    kind: str
    treatment: str | None
    against: str | None
    at: Any
    by: Any
    compare: bool | str | Iterable[str]
    alpha: float
    reference: Any
    scale: str | None
    shape: Any


def chart_of(analysis: Analysis, request: Request) -> Chart:
    check_alpha(request.alpha)
    kinds = {
        "response": (_response, ("at", "by", "compare", "reference", "scale", "shape")),
        "slope": (_response, ("at", "by", "compare", "shape")),
        "effect": (_effect, ("against", "at")),
        "first_stage": (_first_stage, ("against",)),
    }
    build, options = choose(request.kind, kinds, "kinds of plot")
    for option in ("against", "at", "by", "compare", "reference", "scale", "shape"):
        value = getattr(request, option)
        if option not in options and value is not None and value is not False:
            raise NpivoError(f"A plot of kind {request.kind!r} takes no {option}=.")
    return build(analysis, request)


def _response(analysis: Analysis, request: Request) -> Chart:
    asked = request.at, request.by, request.treatment, request.kind == "slope"
    scale = "difference" if request.scale is None else request.scale
    response = Response(analysis, DoseRequest(*asked, request.reference, scale), any_treatment=True)
    comparisons = _chosen_comparisons(analysis, request.compare)
    curve = response.prediction(shaped_band(response, request.shape))
    return response_chart(response, curve, request.alpha, comparisons)


def response_chart(
    response: Response, curve: Prediction, alpha: float, comparisons: Sequence[Rival] = ()
) -> Chart:
    dose, doses = response.dose, response.doses.dropna()
    continuous, groups = dose.variable.kind == "continuous", len(curve) // len(response.doses)
    joined = continuous and len(doses) > 1
    limits = _limits(curve, alpha)[np.tile(response.complete, groups)]
    x = _axis_values(dose, response.encoded) if continuous else np.arange(len(doses), dtype=float)
    layers = []
    for place in range(groups):
        part = limits.iloc[place * len(doses) : (place + 1) * len(doses)]
        group = "" if response.request.by is None else _group_label(part.index)
        estimate, *bands = _curve_layers(x, part, alpha, joined)
        own = [replace(estimate, label=group or estimate.label)]
        own += [replace(band, in_legend=place == groups - 1) for band in bands]
        colour = COLOURS[place % len(COLOURS)]
        shift = 0.0 if continuous else 0.4 * ((place + 0.5) / groups - 0.5)
        layers += [replace(each, colour=colour, group=group, shift=shift) for each in own]

    for place, comparison in enumerate(comparisons):
        label, values = rival_of(response, comparison)
        shift = 0.0 if continuous else 0.22 + 0.08 * place
        rows = table(x=x, y=values).sort_values("x", ignore_index=True)
        rival = Layer("line" if joined else "points", rows, label, GREY, width=1.5, shift=shift)
        if comparison is uninstrumented_curve:
            layers.append(replace(rival, dashes="dotted", symbol="up"))
        else:
            layers.append(replace(rival, dashes="dashed", symbol="square"))
    null = float(response.ratio)
    if (response.slope or response.reference is not None) and reaches(layers, null):
        layers.append(no_effect(null))
    return _along(response.analysis, dose, _response_label(response), layers, doses)


def _limits(curve: Prediction, alpha: float) -> pd.DataFrame:
    band = curve.conf_int(alpha, uniform=True)
    return curve.summary_frame(alpha).assign(
        lower=band["lower"].to_numpy(), upper=band["upper"].to_numpy()
    )


def _curve_layers(x: Floats, limits: pd.DataFrame, alpha: float, joined: bool) -> list[Layer]:
    """The estimate, its pointwise intervals and its uniform band."""
    order = np.argsort(x)
    x, limits = x[order], limits.iloc[order]
    estimate = table(x=x, y=limits["mean"])
    layers = [Layer("line" if joined else "points", estimate, "Kernel estimate", width=2)]
    for low, high, name, opacity, width in (
        ("mean_ci_lower", "mean_ci_upper", "pointwise interval", 0.26, 3),
        ("lower", "upper", "uniform band", 0.13, 1),
    ):
        rows, label = table(x=x, low=limits[low], high=limits[high]), f"{percent(alpha)} {name}"
        if joined:
            layers.append(Layer("band", rows, label, opacity=opacity))
        else:
            layers.append(Layer("intervals", rows, label, width=width))
    return layers


def _along(
    analysis: Analysis,
    named: Named,
    y_title: str,
    layers: list[Layer],
    levels: Iterable[Any] = (),
) -> Chart:
    """The layers against a variable, with its levels or a rug of its values."""
    variable, axis = named.variable, Axis(named.name)
    if variable.kind != "continuous":
        labels = tuple(level_label(level) for level in list(levels) or variable.levels)
        axis = Axis(named.name, "levels", tuple(range(len(labels))), labels)
        return Chart(axis, Axis(y_title), tuple(layers))
    if analysis.dataset.has_rows:
        encoded = getattr(analysis.thinned(_RUG_MARKS), variable.role)[:, variable.columns]
        rows = table(x=_axis_values(named, encoded))
        rug = Layer("rug", rows, "Observed values", GREY, in_legend=False, width=0.6, opacity=0.3)
        layers = [*layers, rug]
    if variable.dated:
        axis = Axis(named.name, "dates")
    elif variable.support and all(float(value).is_integer() for value in variable.support):
        axis = Axis(named.name, "whole")
    return Chart(axis, Axis(y_title), tuple(layers))


def _axis_values(named: Named, encoded: Floats) -> Floats:
    """Of a continuous variable. Dates are days since 1970."""
    values = named.variable.center + named.variable.scale * encoded[:, 0]
    return values if named.through is None else named.through.inverse(values)


def _response_label(response: Response) -> str:
    y, name = response.analysis.schema.y, response.dose.name
    if response.slope:
        return f"Slope of {y.name} in {name}"
    risk = y.two_values == (0, 1) or (response.ratio and y.two_values)
    if response.reference is None:
        return f"{'Risk' if risk else 'Mean'} of {y.name}"
    kind = ("Risk ratio of", "Risk difference in") if risk else ("Ratio of mean", "Change in mean")
    reference = level_label(response.dose.decode(response.reference)[0])
    return f"{kind[not response.ratio]} {y.name}, against {name} = {reference}"


def _group_label(index: pd.Index) -> str:
    pairs = zip(index.names[:-1], index[0][:-1], strict=True)
    return ", ".join(f"{name} = {level_label(value)}" for name, value in pairs)


def _chosen_comparisons(analysis: Analysis, compare: bool | str | Iterable[str]) -> list[Any]:
    choices = {"linear": linear_curve, "uninstrumented": uninstrumented_curve}
    if compare is None or isinstance(compare, bool):
        compare = choices if compare else ()
    names = as_list(compare)
    if names:
        analysis.require_one_sample("compare=")
    return [choose(name, choices, "comparisons") for name in names]


def _chosen_term(terms: Iterable[Term], name: str | None) -> Term:
    choices = {term.name: term for term in terms}
    return choose(next(iter(choices)) if name is None else name, choices, "effects")


def _effect(analysis: Analysis, request: Request) -> Chart:
    term = _chosen_term(analysis.terms, request.treatment)
    if not analysis.covariates:
        raise NpivoError("The model has no covariates along which an effect could vary.")
    covariate = choose_one(request.against, by_name(analysis.covariates), "covariate", "against")
    analysis = analysis.live
    warn_if_unidentified(analysis)
    bins = Bins(covariate, analysis.sample, _EFFECT_BINS)
    binned = binned_effects(analysis, term, bins, request.alpha)
    continuous, layers = covariate.kind == "continuous", []
    if continuous:
        limits = _limits(effect_curve(analysis, term, covariate, request.at), request.alpha)
        layers += _curve_layers(limits.index.to_numpy(), limits, request.alpha, len(limits) > 1)
    rows = table(
        x=bins.positions(analysis.sample),
        y=binned["estimate"],
        low=binned["conf_low"],
        high=binned["conf_high"],
    )
    part = "bin" if continuous else "group"
    label = f"Debiased average in {part}, {percent(request.alpha)} interval"
    averages = Layer("estimates", rows, label, width=1.2)
    layers.append(replace(averages, colour=COLOURS[1], symbol="dot") if continuous else averages)
    overall = in_user_units(analysis.terms, analysis.effects).estimates
    place = [each.name for each in analysis.terms].index(term.name)
    layers.append(Layer("horizontal", table(y=overall[place]), "All rows", GREY, dashes="dashed"))
    if reaches(layers, 0):
        layers.append(no_effect())
    title = f"Effect of {term.name} on {analysis.schema.y.name}"
    return _along(analysis, by_term(analysis.dataset.encoder, covariate), title, layers)


def _first_stage(analysis: Analysis, request: Request) -> Chart:
    analysis.require_one_sample("A plot of the first stage")
    found = first_stage_curve(analysis.live, request.treatment, request.against)
    label, places = f"First stage (F = {found.f_statistic:.1f})", found.positions
    if found.instrument.kind == "continuous":
        fitted = Layer("line", table(x=found.grid, y=found.curve), label, width=2)
    else:
        steps = table(y=found.curve, left=places - 0.2, right=places + 0.2)
        fitted = Layer("steps", steps, label, width=1.5)
    label = "Binned data, adjusted for the other inputs"
    binned = Layer("points", table(x=places, y=found.means), label, GREY, symbol="dot")
    instrument = by_term(analysis.dataset.encoder, found.instrument)
    return _along(analysis.live, instrument, f"Mean of {found.name}", [fitted, binned])
