"""What the summary of a fit says."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from npivo.constants import AMPLE_F
from npivo.data.design import WEIGHTS
from npivo.data.options import check_alpha
from npivo.diagnostics.records import Diagnostics, Effects
from npivo.inference.analysis import Analysis
from npivo.inference.effects import effects_table
from npivo.inference.saved import SavedAnalysis
from npivo.inference.weak_instruments import is_weak
from npivo.report.comparison import comparison_table, fit_rows
from npivo.report.layout import WIDTH, Section, Summary
from npivo.report.paper_table import PaperTable, format_estimates
from npivo.report.wording import Wording
from npivo.rows.dependence import Dependence
from npivo.schema import Variable, level_label
from npivo.spelling import Language, Spelling, spell

_TITLES = {
    "KernelIV": "Kernel IV regression",
    "Kernel2SLS": "Kernel 2SLS regression",
    "KernelProximal": "Kernel proximal regression",
}
_NO_INFLUENCE = 0.02  # standard deviations of the outcome
_NOTABLE = 0.1  # the p-value under which a test's caveat matters
_LIST_WIDTH = WIDTH - 20


def summarise(
    model_name: str, analysis: Analysis, alpha: float, language: Language = "python"
) -> Summary:
    check_alpha(alpha)
    diagnostics = analysis.diagnostics
    sections = [
        _roles(analysis, language),
        _effects(analysis, alpha),
        _strength(diagnostics, analysis.schema.proximal),
        _tests(diagnostics),
        _influence(analysis.influence),
        Section(paragraphs=tuple(f"Warning: {note}" for note in analysis.notes)),
    ]
    filled = [section for section in sections if section.rows or section.paragraphs]
    return Summary(_TITLES.get(model_name, model_name), filled, _paper_table(analysis, alpha))


def _paper_table(analysis: Analysis, alpha: float) -> PaperTable:
    wording, found = Wording(), analysis.diagnostics
    table = comparison_table(fit_rows(analysis, "", alpha, wording, benchmarks=True), alpha)
    roles = {
        role: ", ".join(wording.name(each.name) for each in variables)
        for role, variables in _variables_by_role(analysis).items()
        if variables and role not in ("Outcome", "Treatments")
    }
    said = roles | _conventions(analysis, "python")
    if "Curve" in said:
        said["Curve"] = said["Curve"].partition(" (")[0]  # a paper has no use for the setting
    tests = found.linearity, found.exogeneity, found.overidentification, found.heterogeneity
    if run := [f"{test.name.lower()} {test.pvalue:.3f}" for test in tests if not test.reason]:
        said["Tests' p-values"] = ", ".join(run)
    notes = " ".join(f"{stub}: {text}." for stub, text in said.items())
    return replace(table, notes=(*table.notes, notes, *analysis.notes))


def _listed(names: Sequence[str], width: int) -> str:
    """As many of the names as fit in the width, and the count of the others."""
    for shown in range(len(names), 0, -1):
        rest = f" and {len(names) - shown} more" if shown < len(names) else ""
        if len(text := ", ".join(names[:shown]) + rest) <= width:
            break
    return text


def _variables_by_role(analysis: Analysis) -> dict[str, Sequence[Variable]]:
    schema = analysis.schema
    roles: dict[str, Sequence[Variable]] = {"Outcome": [schema.y], "Treatments": schema.treatments}
    if analysis.schema.proximal:
        roles |= {"Treatment proxies": schema.z, "Outcome proxies": schema.x}
    else:
        roles["Instruments"] = schema.z
    effects = (each for each in schema.absorbed if each.distinct > 1)
    return roles | {
        "Covariates": analysis.covariates,
        "Linear controls": (*schema.linear, *effects),
    }


def _roles(analysis: Analysis, language: Language) -> Section:
    rows: list[tuple[str, ...]] = []
    for role, variables in _variables_by_role(analysis).items():
        if names := [variable.name for variable in variables]:
            lines = textwrap.wrap(_listed(names, 2 * _LIST_WIDTH - 15), _LIST_WIDTH)
            rows += [(f"{role}:" if not place else "", line) for place, line in enumerate(lines)]
    rows += [
        ("Rows:", _row_count(analysis)),
        ("Covariance:", _covariance(analysis.rows.dependence)),
    ]
    for stub, text in _conventions(analysis, language).items():
        rows += zip_longest([f"{stub}:"], textwrap.wrap(text, _LIST_WIDTH), fillvalue="")
    return Section(rows=tuple(rows))


def _conventions(analysis: Analysis, language: Language) -> dict[str, str]:
    """What a reader must know to take the figures rightly."""
    if isinstance(analysis, SavedAnalysis) and analysis.advice:
        return {}  # release 0.1.0 did not save its settings, and its summaries stay as they were
    schema, said = analysis.schema, {}
    if (weights := analysis.dataset.encoder.design.weights) is not None:
        column = "" if weights == WEIGHTS else f" {weights!r}"
        said["Weights"] = f"sampling weights{column}, in the fit and in every average"
    codings = [
        f"{each.name} is 1 for {each.levels[1]!r} and 0 for {each.levels[0]!r}"
        for each in (schema.y, *schema.treatments)
        if len(each.levels) == 2 and each.levels != (0, 1) and not each.dated
    ]
    if codings:
        said["Coding"] = "; ".join(codings)
    values = schema.y.levels or schema.y.support
    if schema.y.levels or (len(values) == 2 and np.ptp(schema.y.support) == 1):
        event = f"{schema.y.name} = {level_label(values[1])}"
        said["Scale"] = f"effects are risk differences, in the probability that {event}"
    if analysis.recipe.settings.get("pilot"):
        pilot = Spelling("pilot=True", "pilot = TRUE")
        said["Curve"] = spell(("its shape may draw on a control function (", pilot, ")"), language)
    return said


def _row_count(analysis: Analysis) -> str:
    text = f"{analysis.nobs:,}"
    if analysis.two_sample:
        text += f" with the outcome, {analysis.rows.count:,} with the treatment"
    causes = {"for missing values": analysis.dataset.dropped}
    causes["as singletons"] = analysis.dataset.singletons
    dropped = ", ".join(f"{count:,} dropped {why}" for why, count in causes.items() if count)
    return f"{text} ({dropped})" if dropped else text


def _covariance(dependence: Dependence) -> str:
    if dependence.cov_type == "cluster":
        return f"cluster-robust, {' by '.join(f'{each:,}' for each in dependence.counts)} clusters"
    if dependence.cov_type == "HAC":
        return f"HAC, Bartlett kernel with maxlags={dependence.maxlags}"
    return f"heteroskedasticity-robust ({dependence.cov_type})"


def _effects(analysis: Analysis, alpha: float) -> Section:
    linear = "linear proximal 2SLS" if analysis.schema.proximal else "linear 2SLS"
    estimators: dict[str, Effects | None] = {
        "": analysis.effects,
        "average" if analysis.weighted else "instrument-weighted": analysis.other_effects,
        linear: analysis.diagnostics.linear_2sls,
        "OLS": analysis.diagnostics.ols,
    }
    tables = {
        label: effects_table(analysis.terms, effects, alpha, analysis.df).to_dict("records")
        for label, effects in estimators.items()
        if effects is not None
    }
    rows = []
    for place, term in enumerate(analysis.terms):
        for label, table in tables.items():
            row = table[place]
            figures = [row[name] for name in ("estimate", "std_error", "conf_low", "conf_high")]
            estimate, error, low, high = format_estimates(figures, tables[""][place]["std_error"])
            test = f"{row['statistic']:.2f}", f"{row['p_value']:.3f}"
            rows.append((f"  {label}" if label else term.name, estimate, error, *test, low, high))
    letter = "z" if math.isinf(analysis.df) else "t"
    limits = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
    header = ("Average effect", "coef", "std err", letter, f"P>|{letter}|", *limits)
    return Section(header, tuple(rows), (f"Estimand: {analysis.estimand}.", *_weakness(analysis)))


def _weakness(analysis: Analysis) -> list[str]:
    pairs = zip(analysis.terms, is_weak(analysis.effects), strict=True)
    if not (names := [term.name for term, weak in pairs if weak]):
        return []
    return [
        f"For {_listed(names, 40)}, the interval and p-value invert the Anderson-Rubin test, which "
        f"holds with weak instruments: the estimate's own first-stage F is under {AMPLE_F:.0f}."
    ]


def _strength(diagnostics: Diagnostics, proximal: bool) -> Section:
    title = "Proxy strength" if proximal else "Instrument strength"
    rows = tuple(
        (
            each.term,
            f"{each.f_statistic:.1f}" if each.f_statistic < 1e7 else f"{each.f_statistic:.2e}",
            f"{each.pvalue:.3f}",
            f"{each.partial_r2:.4f}",
            str(each.directions),
        )
        for each in diagnostics.strength
    )
    notes = (diagnostics.remark,) if diagnostics.remark else ()
    return Section((title, "F", "P>F", "partial R2", "directions"), rows, notes)


def _tests(diagnostics: Diagnostics) -> Section:
    rows = []
    unavailable: dict[str, list[str]] = {}
    for test in (
        diagnostics.linearity,
        diagnostics.exogeneity,
        diagnostics.overidentification,
        diagnostics.heterogeneity,
    ):
        if test.reason:
            unavailable.setdefault(test.reason.rstrip("."), []).append(test.name.lower())
        else:
            rows.append((test.name, f"{test.statistic:.2f}", str(test.df), f"{test.pvalue:.3f}"))
    reasons = (f"No test of {', '.join(names)}: {why}." for why, names in unavailable.items())
    doubted = diagnostics.heterogeneity
    caveats = (doubted.caveat,) if doubted.caveat and doubted.pvalue < _NOTABLE else ()
    return Section(("Test", "chi2", "df", "P>chi2"), tuple(rows), (*reasons, *caveats))


def _influence(influence: dict[str, float]) -> Section:
    ranked = sorted(influence, key=lambda name: -np.round(influence[name], 2))
    moving = [
        f"{name} {influence[name]:.2f}" for name in ranked if influence[name] >= _NO_INFLUENCE
    ]
    idle = [name for name in influence if influence[name] < _NO_INFLUENCE]
    lists = {
        "Covariates that move the fit, in standard deviations of the outcome": moving,
        "Covariates that barely move it": idle,
    }
    return Section(
        paragraphs=tuple(
            f"{lead}: {_listed(names, 100)}." for lead, names in lists.items() if names
        )
    )
