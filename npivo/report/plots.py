"""The chart of each kind of plot of a fit."""

from __future__ import annotations

from npivo.data.options import check_alpha, choose
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.report.chart import Chart
from npivo.report.effect_plot import effect_chart
from npivo.report.first_stage_plot import first_stage_chart
from npivo.report.request import Request
from npivo.report.response_plot import dose_chart

__all__ = ["Request", "chart_of"]


def chart_of(analysis: Analysis, request: Request) -> Chart:
    check_alpha(request.alpha)
    kinds = {
        "response": (dose_chart, ("at", "by", "compare", "reference", "scale", "shape")),
        "slope": (dose_chart, ("at", "by", "compare", "shape")),
        "effect": (effect_chart, ("against", "at")),
        "first_stage": (first_stage_chart, ("against",)),
    }
    build, options = choose(request.kind, kinds, "kinds of plot")
    for option in ("against", "at", "by", "compare", "reference", "scale", "shape"):
        value = getattr(request, option)
        if option not in options and value is not None and value is not False:
            raise NpivoError(f"A plot of kind {request.kind!r} takes no {option}=.")
    return build(analysis, request)
