"""The chart of an effect against a covariate, or in some groups."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from npivo.data.naming import Named, by_term, names_of
from npivo.data.options import choose
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.doses import dose_values
from npivo.inference.effects import average_effects, effects_table, warn_if_unidentified
from npivo.inference.heterogeneity import Bins, binned_effects, effect_curve
from npivo.inference.questions import by_name, choose_one
from npivo.inference.terms import Term
from npivo.report.chart import (
    COLOURS,
    GREY,
    Axis,
    Chart,
    Layer,
    no_effect,
    percent,
    reaches,
    series,
    stacked,
    table,
)
from npivo.report.request import Request
from npivo.report.response_plot import curve_layers, curve_limits
from npivo.report.variable_axis import VariableAxis, in_own_units, named_for_axis
from npivo.report.wording import Wording

_BINS = 5
_FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def effect_chart(analysis: Analysis, request: Request) -> Chart:
    terms = {term.name: term for term in analysis.terms}
    name = next(iter(terms)) if request.treatment is None else request.treatment
    term, covariate = choose(name, terms, "effects"), _covariate(analysis, request)
    continuous = covariate is not None and covariate.variable.kind == "continuous"
    if request.at is not None and not continuous:
        raise NpivoError("at= gives values of a continuous covariate, and this plot has groups.")
    if covariate is None:
        return _in_groups(analysis, term, request.against, request)
    if analysis.asked_for_weighted and not continuous:
        return _in_groups(analysis, term, covariate.name, request)
    return _along(analysis.live, term, covariate, request)


def effect_title(analysis: Analysis, name: str, wording: Wording) -> str:
    schema = analysis.schema
    effects = {k: v for each in schema.treatments for k, v in wording.effects(each).items()}
    return f"Effect of {effects[name]} on {wording.name(schema.y.name)}"


def _covariate(analysis: Analysis, request: Request) -> Named | None:
    """None where `against` gives groups, as `by` would."""
    against, schema, encoder = request.against, analysis.schema, analysis.dataset.encoder
    if against is None:
        if not analysis.covariates:
            raise NpivoError("The model has no covariates; give the effect's groups as against=.")
        only = choose_one(None, by_name(analysis.covariates), "covariate", "against")
        return in_own_units(analysis, only) if request.at is None else by_term(encoder, only)
    if not isinstance(against, str):
        return None
    if against not in names_of(encoder, (*analysis.covariates, *schema.treatments, schema.y)):
        return None
    return named_for_axis(analysis, against, analysis.covariates, "covariates")


def _along(analysis: Analysis, term: Term, covariate: Named, request: Request) -> Chart:
    warn_if_unidentified(analysis)
    axis, variable = VariableAxis(analysis, covariate, request.wording), covariate.variable
    layers, data, at = [], [], request.at
    if axis.continuous:
        if at is not None and covariate.through is not None:
            encoded = covariate.encode(dose_values(analysis, covariate, at).dropna())
            at = variable.center + variable.scale * encoded[:, 0]
        limits = curve_limits(effect_curve(analysis, term, variable, at), request.alpha)
        x = axis.of_term(limits.index)
        layers += curve_layers(x, limits, request.alpha, len(limits) > 1)
        data.append(series("kernel", x=x, **dict(limits)))
    bins = Bins(variable, analysis.sample, _BINS)
    binned = binned_effects(analysis, term, bins, request.alpha)[_FIGURES]
    x = axis.of_term(bins.positions(analysis.sample))
    if axis.continuous:
        layers.append(replace(_averages(x, binned, "bin", request.alpha), colour=COLOURS[1]))
    else:
        layers.append(_averages(x, binned, "group", request.alpha))
    data.append(series("average", x=x, **dict(binned)))
    lines, overall = _overall(analysis, term, layers, request.alpha)
    title = effect_title(analysis, term.name, request.wording)
    return axis.chart(title, layers + lines, [*data, overall])


def _in_groups(analysis: Analysis, term: Term, by: Any, request: Request) -> Chart:
    found, wording = average_effects(analysis, [term], by, None, request.alpha), request.wording
    keys, x = found.iloc[:, 2:-6], np.arange(float(len(found)))
    labels = tuple(
        ", ".join(map(wording.level, keys.columns, row)) for row in keys.itertuples(index=False)
    )
    axis = Axis(", ".join(map(wording.name, keys.columns)), "levels", tuple(x), labels)
    layers = [_averages(x, found, "group", request.alpha)]
    lines, overall = _overall(analysis, term, layers, request.alpha)
    averages = series("average", dict(keys), **dict(found[_FIGURES]))
    data = stacked([averages, overall])
    return Chart(axis, Axis(effect_title(analysis, term.name, wording)), (*layers, *lines), data)


def _averages(x: Any, found: pd.DataFrame, part: str, alpha: float) -> Layer:
    rows = table(x=x, y=found["estimate"], low=found["conf_low"], high=found["conf_high"])
    label = f"Debiased average in {part}, {percent(alpha)} interval"
    return Layer("estimates", rows, label, width=1.2, symbol="ring")


def _overall(
    analysis: Analysis, term: Term, layers: list[Layer], alpha: float
) -> tuple[list[Layer], pd.DataFrame]:
    """The lines across the plot, and the series of the effect on all rows."""
    effects = effects_table(analysis.terms, analysis.effects, alpha, analysis.df)
    found = effects.loc[effects["term"] == term.name, _FIGURES]
    label = "All rows, instrument-weighted" if analysis.weighted else "All rows"
    lines = [Layer("horizontal", table(y=found["estimate"]), label, GREY, dashes="dashed")]
    if reaches(layers + lines, 0):
        lines.append(no_effect())
    return lines, series("overall", **dict(found))
