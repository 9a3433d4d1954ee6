"""The plots of a fit. They draw on the caller's axes and change no global setting."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from npivo import diagnostics
from npivo.arrays import Floats
from npivo.data.options import check_alpha
from npivo.default.uninstrumented import without_instruments
from npivo.errors import NpivoError
from npivo.fit import Grouping
from npivo.inference.analysis import Analysis
from npivo.inference.averages import average
from npivo.inference.curves import choose_knots
from npivo.inference.doses import default_grid, dose_response, dose_terms, dose_values
from npivo.inference.effects import in_user_units, warn_if_unidentified
from npivo.inference.heterogeneity import Bins, binned_effects, effect_curve
from npivo.inference.questions import as_list, by_name, choose, choose_one
from npivo.inference.terms import Setting, Term, effect_terms, intervene
from npivo.report.canvas import COLOURS, GREY, Canvas, literal
from npivo.schema import Variable, level_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EFFECT_BINS, _FIRST_STAGE_BINS, _FIRST_STAGE_ROWS = 5, 20, 2_000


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


def plot(analysis: Analysis, request: Request, ax: Axes | None) -> Axes:
    check_alpha(request.alpha)
    kinds = {
        "response": (_response, ("at", "by", "compare")),
        "slope": (_response, ("at", "by", "compare")),
        "effect": (_effect, ("against", "at")),
        "first_stage": (_first_stage, ("against",)),
    }
    draw, options = choose(request.kind, kinds, "kinds of plot")
    for option in ("against", "at", "by", "compare"):
        value = getattr(request, option)
        if option not in options and value is not None and value is not False:
            raise NpivoError(f"A plot of kind {request.kind!r} takes no {option}=.")
    canvas = Canvas(ax, request.alpha)
    draw(analysis, request, canvas)
    return canvas.finish()


def _response(analysis: Analysis, request: Request, canvas: Canvas) -> None:
    treatments = by_name(analysis.schema.treatments)
    name = next(iter(treatments)) if request.treatment is None else request.treatment
    variable, slope = choose(name, treatments, "treatments"), request.kind == "slope"
    comparisons = _chosen_comparisons(analysis, request.compare)
    curve = dose_response(analysis, request.at, request.by, name, slope)
    doses = dose_values(analysis, variable, request.at)
    continuous, groups = variable.kind == "continuous", len(curve) // len(doses)
    limits = canvas.limits(curve)[np.tile(doses.notna(), groups)]
    doses = doses.dropna()
    encoded = analysis.dataset.encoder.encode_values(variable, doses)
    x: Floats = np.arange(len(doses), dtype=float)
    if continuous:
        x = variable.center + variable.scale * encoded[:, 0]
    for group in range(groups):
        part = limits.iloc[group * len(doses) : (group + 1) * len(doses)]
        label = "Kernel estimate" if request.by is None else _group_label(part.index)
        colour, last = COLOURS[group % len(COLOURS)], group == groups - 1
        if continuous:
            canvas.curve(x, part, label, colour, last)
        else:
            canvas.levels(x + 0.4 * ((group + 0.5) / groups - 0.5), part, label, colour, last)

    order = np.argsort(x)
    for place, comparison in enumerate(comparisons):
        label, values = comparison(analysis, variable, encoded, slope)
        line, marker = (("--", "s"), (":", "^"))[comparison is _uninstrumented]
        shift = 0.0 if continuous else 0.22 + 0.08 * place
        style = line if continuous else marker
        canvas.ax.plot(x[order] + shift, values[order], style, color=GREY, label=label)
    outcome = analysis.schema.y.name
    if slope:
        canvas.zero()
    label = f"Slope of {outcome} in {name}" if slope else f"Mean of {outcome}"
    canvas.ax.set_ylabel(literal(label))
    canvas.x_axis(analysis, variable, doses)


def _group_label(index: pd.Index) -> str:
    pairs = zip(index.names[:-1], index[0][:-1], strict=True)
    # A legend leaves out the labels that start with an underscore.
    text = ", ".join(f"{name} = {level_label(value)}" for name, value in pairs)
    return literal(" " + text if text.startswith("_") else text)


def _chosen_comparisons(analysis: Analysis, compare: bool | str | Iterable[str]) -> list[Any]:
    choices = {"linear": _linear, "uninstrumented": _uninstrumented}
    if compare is None or isinstance(compare, bool):
        compare = choices if compare else ()
    names = as_list(compare)
    if names:
        analysis.require_one_sample("compare=")
    return [choose(name, choices, "comparisons") for name in names]


def _linear(
    analysis: Analysis, variable: Variable, encoded: Floats, slope: bool
) -> tuple[str, Floats]:
    """Linear 2SLS, which passes through the means of the treatment and the outcome."""
    benchmark, y = analysis.diagnostics.linear_2sls, analysis.schema.y
    if benchmark is None:
        raise NpivoError("Linear 2SLS is not identified on these data, so it cannot be drawn.")
    names = [term.name for term in analysis.terms]
    own = [names.index(term.name) for term in effect_terms(analysis.schema, variable)]
    coefficients = benchmark.estimates[own]
    if slope:
        return "Linear 2SLS", np.full(len(encoded), coefficients[0] * y.scale / variable.scale)
    if variable.kind != "continuous":
        sample = analysis.sample
        columns = getattr(sample, variable.role)[:, variable.columns]
        encoded = encoded - np.average(columns, axis=0, weights=sample.weights)
    return "Linear 2SLS", y.center + y.scale * (encoded[:, -len(own) :] @ coefficients)


def _uninstrumented(
    analysis: Analysis, variable: Variable, encoded: Floats, slope: bool
) -> tuple[str, Floats]:
    analysis = analysis.live
    fit = without_instruments(analysis.tuned)
    knots, reading = choose_knots(encoded)
    terms = dose_terms(analysis.schema, variable, knots, slope)
    no_errors = np.zeros((len(fit.curve.coefficients),) * 2)
    averages = average(fit, analysis.rows, terms, Grouping(), no_errors, similar=True)
    weights = reading.weights(np.arange(len(encoded)), len(knots))
    label = "Without proxies" if analysis.schema.proximal else "Without instruments"
    return label, weights @ in_user_units(terms, averages).estimates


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
    canvas.zero()
    canvas.ax.set_ylabel(literal(f"Effect of {term.name} on {analysis.schema.y.name}"))
    canvas.x_axis(analysis, covariate)


def _first_stage(analysis: Analysis, request: Request, canvas: Canvas) -> None:
    """The fitted treatment along one instrument, averaged over all else, with binned data.

    The data are partial residuals: the curve at a row's instrument, plus the row's residual.
    """
    analysis.require_one_sample("A plot of the first stage")
    analysis = analysis.live
    schema, sample = analysis.schema, analysis.sample
    targets = _first_stage_targets(analysis)
    name = next(iter(targets)) if request.treatment is None else request.treatment
    place, target, column = choose(name, targets, "first stages")
    instruments = by_name(schema.z)
    against = next(iter(instruments)) if request.against is None else request.against
    instrument = choose(against, instruments, "instruments")

    grid = default_grid(analysis, instrument)
    encoded = analysis.dataset.encoder.encode_values(instrument, grid)
    block = analysis.thinned(_FIRST_STAGE_ROWS)

    def mean_at(value: Floats) -> float:
        moved = intervene(block, (Setting(instrument, value),))
        fitted = diagnostics.first_stage_index(analysis.tuned, moved)[:, place]
        return float(np.average(fitted, weights=block.weights))

    curve = target.center + target.scale * np.array([mean_at(value) for value in encoded])
    fitted = diagnostics.first_stage_index(analysis.tuned, sample)[:, place]
    residuals = sample.x[:, column] - fitted
    key = f"First stage (F = {analysis.diagnostics.strength[place].f_statistic:.1f})"
    bins = Bins(instrument, sample, _FIRST_STAGE_BINS)
    positions = bins.positions(sample)
    if instrument.kind == "continuous":
        values = instrument.center + instrument.scale * sample.z[:, instrument.start]
        level = bins.means(sample, np.interp(values, grid, curve))
        canvas.ax.plot(grid, curve, color=COLOURS[0], linewidth=2, label=key)
    else:
        level = curve
        canvas.ax.hlines(curve, positions - 0.2, positions + 0.2, COLOURS[0], label=key)
    means = level + target.scale * bins.means(sample, residuals)
    label = "Binned data, adjusted for the other inputs"
    canvas.ax.plot(positions, means, "o", color=GREY, markersize=4, label=label)
    canvas.ax.set_ylabel(literal(f"Mean of {name}"))
    canvas.x_axis(analysis, instrument)


def _first_stage_targets(analysis: Analysis) -> dict[str, tuple[int, Variable, int]]:
    """Each instrumented term's place in the index, its variable, and its column of x."""
    targets: dict[str, tuple[int, Variable, int]] = {}
    for variable in analysis.schema.x:
        terms = effect_terms(analysis.schema, variable)
        columns = range(variable.start, variable.start + variable.width)[-len(terms) :]
        for term, column in zip(terms, columns, strict=True):
            targets[term.name] = len(targets), variable, column
    return targets
