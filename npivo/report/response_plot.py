"""The chart of a dose response, or of its slope."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.options import choose
from npivo.inference.analysis import Analysis
from npivo.inference.prediction import Prediction
from npivo.inference.questions import as_list
from npivo.inference.responses import DoseRequest, Response
from npivo.inference.restrictions import shaped_band
from npivo.inference.rivals import Rival, linear_curve, rival_of, uninstrumented_curve
from npivo.report.chart import (
    GREY,
    Chart,
    Layer,
    in_group,
    no_effect,
    percent,
    reaches,
    series,
    side_by_side,
    table,
)
from npivo.report.pinches import without_pinches
from npivo.report.request import Request
from npivo.report.variable_axis import VariableAxis, in_own_units
from npivo.report.wording import Wording

_RIVALS = {"linear": linear_curve, "uninstrumented": uninstrumented_curve}


def dose_chart(analysis: Analysis, request: Request) -> Chart:
    asked = request.at, request.by, request.treatment, request.kind == "slope"
    scale = "difference" if request.scale is None else request.scale
    response = Response(analysis, DoseRequest(*asked, request.reference, scale), any_treatment=True)
    rivals = _chosen_rivals(analysis, request.compare)
    curve = response.prediction(shaped_band(response, request.shape))
    return response_chart(response, curve, request.alpha, request.wording, rivals)


def response_chart(
    response: Response,
    curve: Prediction,
    alpha: float,
    wording: Wording,
    rivals: Sequence[tuple[str, Rival]] = (),
) -> Chart:
    doses, groups = response.doses.dropna(), len(curve) // len(response.doses)
    axis = _dose_axis(response, wording)
    joined = axis.continuous and len(doses) > 1
    limits = curve_limits(curve, alpha)[np.tile(response.complete, groups)]
    x = axis.of_encoded(response.encoded) if axis.continuous else np.arange(float(len(doses)))
    shifts = side_by_side(groups + len(rivals)) * (not axis.continuous)
    layers, data = [], []
    for place in range(groups):
        part = limits.iloc[place * len(doses) : (place + 1) * len(doses)]
        if response.slope and joined:
            part = without_pinches(response.encoded[:, 0], part)
        own, keys = curve_layers(x, part, alpha, joined), {}
        if response.request.by is not None:
            keys = dict(zip(map(str, part.index.names[:-1]), part.index[0][:-1], strict=True))
            group = ", ".join(wording.setting(*pair) for pair in keys.items())
            estimate, *bands = (in_group(each, group, place) for each in own)
            shared = (replace(each, in_legend=place == groups - 1, grey_key=True) for each in bands)
            own = [replace(estimate, label=group), *shared]
            if joined and groups > 2:  # the tints add up where the bands overlap
                own[1:] = [replace(each, opacity=each.opacity / 2) for each in own[1:]]
        layers += [replace(each, shift=shifts[place]) for each in own]
        data.append(series("kernel", keys, x=x, **dict(part)))

    for shift, (name, rival) in zip(shifts[groups:], rivals, strict=True):
        label, values = rival_of(response, rival)
        rows = table(x=x, y=values).sort_values("x", ignore_index=True)
        layer = Layer("line" if joined else "points", rows, label, GREY, width=1.5, shift=shift)
        if rival is uninstrumented_curve:
            layers.append(replace(layer, dashes="dotted", symbol="up"))
        else:
            layers.append(replace(layer, dashes="dashed", symbol="square"))
        data.append(series(name, x=x, estimate=values))
    null = float(response.ratio)
    if (response.slope or response.reference is not None) and reaches(layers, null):
        layers.append(no_effect(null))
    return axis.chart(_title(response, wording), layers, data)


def curve_limits(curve: Prediction, alpha: float) -> pd.DataFrame:
    names = ["estimate", "std_error", "conf_low", "conf_high"]
    limits = curve.summary_frame(alpha).set_axis(names, axis=1)
    limits[["band_low", "band_high"]] = curve.conf_int(alpha, uniform=True).to_numpy()
    return limits


def curve_layers(x: Floats, limits: pd.DataFrame, alpha: float, joined: bool) -> list[Layer]:
    """The estimate, its pointwise intervals and its uniform band."""
    order = np.argsort(x)
    x, limits = x[order], limits.iloc[order]
    estimate = table(x=x, y=limits["estimate"])
    kind: Any = "line" if joined else "points"
    layers = [Layer(kind, estimate, "Kernel estimate", width=2, symbol="ring")]
    for stem, name, opacity, width in (
        ("conf", "pointwise interval", 0.26, 3),
        ("band", "uniform band", 0.13, 1),
    ):
        rows = table(x=x, low=limits[f"{stem}_low"], high=limits[f"{stem}_high"])
        label = f"{percent(alpha)} {name}"
        if joined:
            layers.append(Layer("band", rows, label, opacity=opacity))
        else:
            layers.append(Layer("intervals", rows, label, width=width))
    return layers


def _dose_axis(response: Response, wording: Wording) -> VariableAxis:
    """In the column's units, unless the user has named the term or given doses in its units."""
    request, dose = response.request, response.dose
    if request.treatment is None and request.at is None and request.reference is None:
        dose = in_own_units(response.analysis, dose.variable)
    return VariableAxis(response.analysis, dose, wording, list(response.doses.dropna()))


def _title(response: Response, wording: Wording) -> str:
    y, dose = response.analysis.schema.y, response.dose
    outcome = wording.name(y.name)
    if response.slope:
        return f"Slope of {outcome} in {wording.name(dose.name)}"
    risk = y.two_values == (0, 1) or (response.ratio and y.two_values)
    if y.levels and y.levels != (0, 1):
        outcome = wording.setting(y.name, y.levels[1])
    if response.reference is None:
        return f"{'Risk' if risk else 'Mean'} of {outcome}"
    kind = ("Risk ratio of", "Risk difference in") if risk else ("Ratio of mean", "Change in mean")
    reference = wording.setting(dose.name, dose.decode(response.reference)[0])
    return f"{kind[not response.ratio]} {outcome}, against {reference}"


def _chosen_rivals(
    analysis: Analysis, compare: bool | str | Iterable[str]
) -> list[tuple[str, Rival]]:
    if compare is None or isinstance(compare, bool):
        compare = _RIVALS if compare else ()
    names = as_list(compare)
    if names:
        analysis.require_one_sample("compare=")
    return [(name, choose(name, _RIVALS, "comparisons")) for name in names]
