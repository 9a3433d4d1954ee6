"""The chart of a treatment against an instrument or a covariate."""

from __future__ import annotations

from dataclasses import replace

from npivo.data.naming import names_of
from npivo.data.options import choose
from npivo.inference.analysis import Analysis
from npivo.inference.first_stage import Stage, along_covariate, along_instrument, stages_of
from npivo.report.chart import GREY, Chart, Layer, in_group, percent, series, side_by_side, table
from npivo.report.request import Request
from npivo.report.variable_axis import VariableAxis, in_own_units, named_for_axis
from npivo.report.wording import Wording

_STEP = 0.2  # half the width of a level's stroke


def first_stage_chart(analysis: Analysis, request: Request) -> Chart:
    analysis.require_one_sample("A plot of the first stage")
    schema, stage, wording = analysis.schema, _chosen_stage(analysis, request), request.wording
    named = in_own_units(analysis, schema.z[0])
    if request.against is not None:
        choices = (*schema.z, *schema.o, *schema.linear)
        named = named_for_axis(analysis, request.against, choices, "instruments and covariates")
    analysis = analysis.live
    axis, on_instrument = VariableAxis(analysis, named, wording), named.variable.role == "z"
    along = along_instrument if on_instrument else along_covariate
    groups = along(analysis, stage, named.variable, request.alpha)

    strength = f"First stage (F = {analysis.diagnostics.strength[stage.place].f_statistic:,.1f})"
    adjusted = on_instrument and len(schema.variables) > len(schema.x) + 2
    means = f"{'Adjusted means' if adjusted else 'Means'} of {analysis.rows.count:,} rows"
    means += f", {percent(request.alpha)} intervals"
    layers, data = [], []
    shifts = side_by_side(len(groups)) * axis.spacing
    for place, (found, shift) in enumerate(zip(groups, shifts, strict=True)):
        x, bins = axis.of_term(found.bins["position"]), found.bins.drop(columns="position")
        grid = axis.of_term(found.grid)
        rows = table(x=x, y=bins["estimate"], low=bins["conf_low"], high=bins["conf_high"])
        binned = Layer("estimates", rows, means, GREY, symbol="dot", shift=shift)
        if axis.continuous:
            fitted = Layer("line", table(x=grid, y=found.fitted), strength, width=1.8)
        else:
            half = min(_STEP, 0.25 / len(groups))
            steps = table(y=found.fitted, left=grid + shift - half, right=grid + shift + half)
            fitted = Layer("steps", steps, strength, width=1.5)
        if found.group:
            group = wording.setting(*next(iter(found.group.items())))
            fitted, binned = (in_group(each, group, place) for each in (fitted, binned))
            last = place == len(groups) - 1
            layers.append(replace(fitted, label=f"First stage, {group}"))
            layers.append(replace(binned, in_legend=last, grey_key=True))
        else:
            layers += [fitted, binned]
        data.append(series("first_stage", found.group, x=grid, estimate=found.fitted))
        data.append(series("mean", found.group, x=x, **dict(bins)))
    return axis.chart(_title(stage, wording), layers, data)


def _chosen_stage(analysis: Analysis, request: Request) -> Stage:
    stages = stages_of(analysis.schema)
    if request.treatment is None:
        return next(iter(stages.values()))
    columns = names_of(analysis.dataset.encoder, analysis.schema.x).items()
    stages |= {name: stages[each.name] for name, each in columns if each.name in stages}
    return choose(request.treatment, stages, "first stages")


def _title(stage: Stage, wording: Wording) -> str:
    if stage.variable.kind == "continuous":
        return f"Mean of {wording.name(stage.variable.name)}"
    return f"Share with {wording.setting(stage.variable.name, stage.level)}"
