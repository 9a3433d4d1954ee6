"""The plots of a fit. They draw on the caller's axes and change no global setting."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from npivo.data.naming import by_term
from npivo.data.options import check_alpha
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.effects import in_user_units, warn_if_unidentified
from npivo.inference.first_stage import first_stage_curve
from npivo.inference.heterogeneity import Bins, binned_effects, effect_curve
from npivo.inference.prediction import Prediction
from npivo.inference.questions import as_list, by_name, choose, choose_one
from npivo.inference.responses import DoseRequest, Response
from npivo.inference.restrictions import shaped_band
from npivo.inference.rivals import linear_curve, rival_of, uninstrumented_curve
from npivo.inference.terms import Term
from npivo.report.canvas import COLOURS, GREY, Canvas, axis_values, literal
from npivo.schema import level_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EFFECT_BINS = 5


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


def plot(analysis: Analysis, request: Request, ax: Axes | None) -> Axes:
    check_alpha(request.alpha)
    kinds = {
        "response": (_response, ("at", "by", "compare", "reference", "scale", "shape")),
        "slope": (_response, ("at", "by", "compare", "shape")),
        "effect": (_effect, ("against", "at")),
        "first_stage": (_first_stage, ("against",)),
    }
    draw, options = choose(request.kind, kinds, "kinds of plot")
    for option in ("against", "at", "by", "compare", "reference", "scale", "shape"):
        value = getattr(request, option)
        if option not in options and value is not None and value is not False:
            raise NpivoError(f"A plot of kind {request.kind!r} takes no {option}=.")
    canvas = Canvas(ax, request.alpha)
    draw(analysis, request, canvas)
    return canvas.finish()


def _response(analysis: Analysis, request: Request, canvas: Canvas) -> None:
    asked = request.at, request.by, request.treatment, request.kind == "slope"
    scale = "difference" if request.scale is None else request.scale
    response = Response(analysis, DoseRequest(*asked, request.reference, scale), any_treatment=True)
    comparisons = _chosen_comparisons(analysis, request.compare)
    curve = response.prediction(shaped_band(response, request.shape))
    draw_response(canvas, response, curve, comparisons)


def draw_response(
    canvas: Canvas, response: Response, curve: Prediction, comparisons: Sequence[Any] = ()
) -> None:
    analysis, dose, doses = response.analysis, response.dose, response.doses.dropna()
    continuous, groups = dose.variable.kind == "continuous", len(curve) // len(response.doses)
    limits = canvas.limits(curve)[np.tile(response.complete, groups)]
    x = axis_values(dose, response.encoded) if continuous else np.arange(len(doses), dtype=float)
    for group in range(groups):
        part = limits.iloc[group * len(doses) : (group + 1) * len(doses)]
        label = "Kernel estimate" if response.request.by is None else _group_label(part.index)
        colour, last = COLOURS[group % len(COLOURS)], group == groups - 1
        if continuous:
            canvas.curve(x, part, label, colour, last)
        else:
            canvas.levels(x + 0.4 * ((group + 0.5) / groups - 0.5), part, label, colour, last)

    order = np.argsort(x)
    for place, comparison in enumerate(comparisons):
        label, values = rival_of(response, comparison)
        line, marker = (("--", "s"), (":", "^"))[comparison is uninstrumented_curve]
        shift = 0.0 if continuous else 0.22 + 0.08 * place
        style = line if continuous else marker
        canvas.ax.plot(x[order] + shift, values[order], style, color=GREY, label=label)
    if response.slope or response.reference is not None:
        canvas.no_effect(float(response.ratio))
    canvas.ax.set_ylabel(literal(_response_label(response)))
    canvas.x_axis(analysis, dose, doses)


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
    # A legend leaves out the labels that start with an underscore.
    text = ", ".join(f"{name} = {level_label(value)}" for name, value in pairs)
    return literal(" " + text if text.startswith("_") else text)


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


def _effect(analysis: Analysis, request: Request, canvas: Canvas) -> None:
    term = _chosen_term(analysis.terms, request.treatment)
    if not analysis.covariates:
        raise NpivoError("The model has no covariates along which an effect could vary.")
    covariate = choose_one(request.against, by_name(analysis.covariates), "covariate", "against")
    analysis = analysis.live
    warn_if_unidentified(analysis)
    bins = Bins(covariate, analysis.sample, _EFFECT_BINS)
    table = binned_effects(analysis, term, bins, request.alpha)
    continuous = covariate.kind == "continuous"
    if continuous:
        curve = effect_curve(analysis, term, covariate, request.at)
        limits = canvas.limits(curve)
        canvas.curve(limits.index.to_numpy(), limits, "Kernel estimate", COLOURS[0], True)
    arms = np.abs(table[["conf_low", "conf_high"]].to_numpy().T - table["estimate"].to_numpy())
    canvas.ax.errorbar(
        bins.positions(analysis.sample),
        table["estimate"],
        arms,
        fmt="o",
        color=COLOURS[continuous],
        markersize=4 if continuous else 6,
        linewidth=1.2,
        label=f"Debiased average in {'bin' if continuous else 'group'}, {canvas.level} interval",
    )
    overall = in_user_units(analysis.terms, analysis.effects).estimates
    place = [each.name for each in analysis.terms].index(term.name)
    canvas.ax.axhline(overall[place], color=GREY, linestyle="--", linewidth=1, label="All rows")
    canvas.no_effect()
    canvas.ax.set_ylabel(literal(f"Effect of {term.name} on {analysis.schema.y.name}"))
    canvas.x_axis(analysis, by_term(analysis.dataset.encoder, covariate))


def _first_stage(analysis: Analysis, request: Request, canvas: Canvas) -> None:
    analysis.require_one_sample("A plot of the first stage")
    found = first_stage_curve(analysis.live, request.treatment, request.against)
    key, places = f"First stage (F = {found.f_statistic:.1f})", found.positions
    if found.instrument.kind == "continuous":
        canvas.ax.plot(found.grid, found.curve, color=COLOURS[0], linewidth=2, label=key)
    else:
        canvas.ax.hlines(found.curve, places - 0.2, places + 0.2, COLOURS[0], label=key)
    label = "Binned data, adjusted for the other inputs"
    canvas.ax.plot(places, found.means, "o", color=GREY, markersize=4, label=label)
    canvas.ax.set_ylabel(literal(f"Mean of {found.name}"))
    canvas.x_axis(analysis.live, by_term(analysis.dataset.encoder, found.instrument))
