"""Average slopes and comparisons, as tables in the user's units."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.data.by_row import shift_from_own
from npivo.data.options import check_alpha
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.inference import weak_instruments
from npivo.inference.analysis import Analysis
from npivo.inference.estimands import Estimand, route_of
from npivo.inference.intervals import critical_values, two_sided_pvalues
from npivo.inference.questions import choose_treatments, warn_if_far
from npivo.inference.terms import Setting, Term, contrast_term, effect_terms
from npivo.schema import Variable, level_label

Variables = str | Iterable[str] | Mapping[str, Any] | None


def in_user_units(terms: Sequence[Term], effects: Effects) -> Effects:
    """`effects` holds the terms once for each group."""
    center, scale = np.tile(
        [[term.center for term in terms], [term.scale for term in terms]],
        len(effects.estimates) // len(terms),
    )
    weakness = None if effects.weakness is None else effects.weakness * np.c_[scale, scale**0]
    covariance = effects.covariance * np.outer(scale, scale)
    return Effects(center + scale * effects.estimates, covariance, weakness, effects.df)


def standard_errors(covariance: Floats) -> Floats:
    return np.sqrt(np.maximum(np.diag(covariance), 0.0))


def effects_table(terms: Sequence[Term], effects: Effects, alpha: float, df: float) -> pd.DataFrame:
    """The columns of marginaleffects, from effects in encoded units.

    `df` serves those that have none of their own.
    """
    groups = len(effects.estimates) // len(terms)
    freedom = np.full(len(effects.estimates), df) if effects.df is None else effects.df
    effects = in_user_units(terms, effects)
    estimate, error = effects.estimates, standard_errors(effects.covariance)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / error
    low, high = weak_instruments.limits(effects, critical_values(alpha, freedom))
    columns = {
        "term": [term.name for term in terms] * groups,
        "contrast": [term.contrast for term in terms] * groups,
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": two_sided_pvalues(weak_instruments.statistics(effects), freedom),
        "conf_low": low,
        "conf_high": high,
    }
    return pd.DataFrame(columns)


def average_slopes(analysis: Analysis, variables: Variables, by: Any, alpha: float) -> pd.DataFrame:
    if isinstance(variables, Mapping):
        raise NpivoError("avg_slopes() takes names alone; avg_comparisons() takes changes too.")
    treatments = choose_treatments(analysis.schema, variables)
    terms = [term for variable in treatments for term in effect_terms(analysis.schema, variable)]
    return _average_effects(analysis, terms, by, alpha)


def average_comparisons(
    analysis: Analysis, variables: Variables, by: Any, alpha: float
) -> pd.DataFrame:
    changes = variables if isinstance(variables, Mapping) else {}
    terms = [
        term
        for variable in choose_treatments(analysis.schema, variables)
        for term in _comparisons(analysis, variable, changes.get(variable.name))
    ]
    return _average_effects(analysis, terms, by, alpha)


def _average_effects(
    analysis: Analysis, terms: Sequence[Term], by: Any, alpha: float
) -> pd.DataFrame:
    check_alpha(alpha)
    known = {(term.name, term.contrast): place for place, term in enumerate(analysis.terms)}
    places = [known.get((term.name, term.contrast), -1) for term in terms]
    if by is None and min(places) >= 0:
        table = effects_table(analysis.terms, analysis.effects, alpha, analysis.df)
        return _marked(table, analysis.weighted).iloc[places].reset_index(drop=True)

    analysis = analysis.live
    rows, grouping, labels = analysis.split(by)
    if analysis.asked_for_weighted and grouping.own_moments and min(places) >= 0:
        effects = analysis.estimate(Estimand(analysis.terms, rows, grouping, "weighted")).effects
        table = _marked(effects_table(analysis.terms, effects, alpha, analysis.df), True)
        chosen = np.arange(len(table)).reshape(grouping.count, -1)[:, places].ravel()
        table = table.iloc[chosen].reset_index(drop=True)
    else:
        warn_if_unidentified(analysis)
        route, *others = {route_of(analysis.schema, term, grouping) for term in terms}
        estimand = Estimand(tuple(terms), rows, grouping, "debiased" if others else route)
        effects = analysis.estimate(estimand).effects
        table = effects_table(terms, effects, alpha, analysis.df)
    if labels is not None:
        groups = labels.repeat(len(terms))
        for level, name in enumerate(labels.names):
            column = f"by_{name}" if name in table else name
            table.insert(2 + level, column, groups.get_level_values(level))
    order = np.arange(len(table)).reshape(-1, len(terms)).T.ravel()
    return table.iloc[order].reset_index(drop=True)


def _marked(table: pd.DataFrame, weighted: bool) -> pd.DataFrame:
    return table.assign(contrast=table["contrast"] + ", instrument-weighted") if weighted else table


def warn_if_unidentified(analysis: Analysis) -> None:
    if analysis.weighted and (why := analysis.live.why_no_average):
        warn(
            f"`params` is an instrument-weighted average response, because {why}. Slopes by group "
            "and comparisons of doses are other quantities: they lean on the kernel's smoothness "
            "as well as on the data."
        )


def _comparisons(analysis: Analysis, variable: Variable, change: Any) -> Sequence[Term]:
    schema, continuous = analysis.schema, variable.kind == "continuous"
    if change is None and not continuous:
        return effect_terms(schema, variable)
    step = {"sd": variable.scale}.get(change) if isinstance(change, str) else change
    step = 1.0 if change is None else step
    if continuous and isinstance(step, Real) and math.isfinite(step) and step != 0:
        encoded = np.array([float(step) / variable.scale])
        # A step is judged from the middle of the data: some rows leave it after any step.
        warn_if_far([(variable, (variable.low + variable.high) / 2 + encoded)])
        moved = Setting(variable, encoded, relative=True)
        return [contrast_term(schema, variable.name, None, moved, f"{float(step):+.6g}")]
    is_pair = isinstance(change, list | tuple) or np.ndim(change) == 1
    if not is_pair or len(change) != 2:
        forms = "a step other than 0, 'sd', or two values" if continuous else "two of its levels"
        raise NpivoError(f"The comparison for {variable.name!r} must be {forms}; got {change!r}.")
    (low, start), (high, end) = (_end_of_comparison(analysis, variable, each) for each in change)
    if low.relative == high.relative and np.array_equal(low.encoded, high.encoded):
        raise NpivoError(f"The comparison for {variable.name!r} names one value twice: {start}.")
    middle = (variable.low + variable.high) / 2
    warn_if_far([(variable, np.array([e.encoded + e.relative * middle for e in (low, high)]))])
    return [contrast_term(schema, variable.name, low, high, f"{end} - {start}")]


def _end_of_comparison(analysis: Analysis, variable: Variable, value: Any) -> tuple[Setting, str]:
    """One value for all the rows, or one for each; and its label."""
    if not pd.api.types.is_list_like(value):
        (encoded,) = analysis.dataset.encoder.encode_values(variable, value)
        return Setting(variable, encoded), level_label(value)
    if len(value) == 1:
        return _end_of_comparison(analysis, variable, next(iter(value)))
    argument = f"The comparison for {variable.name!r}"
    shift = shift_from_own(analysis.dataset, variable, value, argument)
    label = f"(observed{shift[0] * variable.scale:+.6g})" if shift.any() else "observed"
    return Setting(variable, shift, relative=True), label
