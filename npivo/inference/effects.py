"""Average slopes and comparisons, as tables in the user's units."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.caller import warn
from npivo.data.dataset import Dataset
from npivo.data.options import check_alpha
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoWarning
from npivo.fit import Grouping
from npivo.inference import weak_instruments
from npivo.inference.analysis import Analysis
from npivo.inference.estimands import Estimand, route_of
from npivo.inference.hypotheses import hypothesis_table
from npivo.inference.intervals import critical_values, two_sided_pvalues
from npivo.inference.terms import Term
from npivo.rows.fold import Rows
from npivo.spelling import Spelling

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


def freedom_of(effects: Effects, df: float) -> Floats:
    return np.full(len(effects.estimates), df) if effects.df is None else effects.df


def effects_table(
    terms: Sequence[Term], effects: Effects, alpha: float, df: float, null: float = 0.0
) -> pd.DataFrame:
    """The columns of marginaleffects, from effects in encoded units.

    `df` serves those that have none of their own. The tests are of the value `null`.
    """
    groups = len(effects.estimates) // len(terms)
    freedom = freedom_of(effects, df)
    effects = in_user_units(terms, effects)
    estimate, error = effects.estimates, standard_errors(effects.covariance)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = (estimate - null) / error
    low, high = weak_instruments.limits(effects, critical_values(alpha, freedom))
    columns = {
        "term": [term.name for term in terms] * groups,
        "contrast": [term.contrast for term in terms] * groups,
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": two_sided_pvalues(weak_instruments.statistics(effects, null), freedom),
        "conf_low": low,
        "conf_high": high,
    }
    return pd.DataFrame(columns)


def average_effects(
    analysis: Analysis,
    terms: Sequence[Term],
    by: Any,
    hypothesis: Any,
    alpha: float,
    moved: Dataset | None = None,
) -> pd.DataFrame:
    """A row for each term in each group. `moved` is the dataset with any policies' doses."""
    check_alpha(alpha)
    places = [_place_in_params(analysis, term) for term in terms]
    labels, weighted = None, analysis.weighted
    if weighted and hypothesis is None and min(places) < 0 <= max(places):
        # A term's estimand must not depend on the terms beside it.
        tables = (average_effects(analysis, [term], by, None, alpha, moved) for term in terms)
        return pd.concat(tables, ignore_index=True)
    null = 0.0
    if (
        isinstance(hypothesis, Real)
        and not isinstance(hypothesis, bool)
        and math.isfinite(hypothesis)
    ):
        null, hypothesis = float(hypothesis), None
    if by is None and min(places) >= 0:
        effects = chosen(analysis.effects, np.array(places))
    else:
        analysis = analysis.live
        rows, grouping, labels = analysis.split(by, moved)
        weighted = analysis.asked_for_weighted and grouping.own_moments and min(places) >= 0
        if weighted:
            found = analysis.estimate(Estimand(analysis.terms, rows, grouping, "weighted"))
            effects = chosen(found.effects, _in_groups(places, len(analysis.terms), grouping))
        else:
            if any(term.concerns(analysis.schema.treatments) for term in terms):
                warn_if_unidentified(analysis)
            effects = _by_route(analysis, terms, rows, grouping, together=hypothesis is not None)
    table = effects_table(terms, effects, alpha, analysis.df, null)
    if weighted:
        table["contrast"] += ", instrument-weighted"
    if labels is not None:
        groups = labels.repeat(len(terms))
        for level, name in enumerate(labels.names):
            column = f"by_{name}" if name in table else name
            table.insert(2 + level, column, groups.get_level_values(level))
    order = np.arange(len(table)).reshape(-1, len(terms)).T.ravel()
    table = table.iloc[order].reset_index(drop=True)
    if hypothesis is None:
        return table
    effects, keys = chosen(in_user_units(terms, effects), order), table.iloc[:, :-6]
    return hypothesis_table(hypothesis, keys, effects, freedom_of(effects, analysis.df), alpha)


def _place_in_params(analysis: Analysis, term: Term) -> int:
    """Of the one that is this term but for its units, or else -1."""
    if term.spelt_out and analysis.weighted:
        return -1
    for place, own in enumerate(analysis.terms):
        same_slope = term.slope_in is not None and term.slope_in == own.slope_in
        if not term.weighting and (
            same_slope or (term.name, term.contrast) == (own.name, own.contrast)
        ):
            return place
    return -1


def _in_groups(places: Sequence[int], terms: int, grouping: Grouping) -> Integers:
    """Where some of the terms lie, group after group."""
    return (terms * np.arange(grouping.count)[:, None] + places).ravel()


def chosen(effects: Effects, places: Integers) -> Effects:
    weakness, df = (
        None if each is None else each[places] for each in (effects.weakness, effects.df)
    )
    covariance = effects.covariance[np.ix_(places, places)]
    return Effects(effects.estimates[places], covariance, weakness, df)


def _by_route(
    analysis: Analysis, terms: Sequence[Term], rows: Rows, grouping: Grouping, together: bool
) -> Effects:
    """Terms on different routes have no known covariance. `together`, all are debiased instead."""
    routes = [route_of(analysis.schema, term, grouping) for term in terms]
    if together and len(set(routes)) > 1:
        routes = ["debiased"] * len(terms)
    count = len(terms) * grouping.count
    estimates, covariance = np.empty(count), np.zeros((count, count))
    weakness, df = np.zeros((count, 2)), np.empty(count)
    for route in dict.fromkeys(routes):
        own = [at for at, each in enumerate(routes) if each == route]
        found = analysis.estimate(Estimand(tuple(terms[at] for at in own), rows, grouping, route))
        places, effects = _in_groups(own, len(terms), grouping), found.effects
        estimates[places], df[places] = effects.estimates, freedom_of(effects, analysis.df)
        covariance[np.ix_(places, places)] = effects.covariance
        weakness[places] = 0 if effects.weakness is None else effects.weakness
    return Effects(estimates, covariance, weakness, df)


def warn_if_unidentified(analysis: Analysis) -> None:
    if analysis.weighted and (why := analysis.live.why_no_average):
        warn(
            NpivoWarning(
                Spelling("`params`", "coef()"),
                f" is an instrument-weighted average response, because {why}. Slopes by group "
                "and comparisons of doses are other quantities: they lean on the kernel's "
                "smoothness as well as on the data.",
            )
        )
