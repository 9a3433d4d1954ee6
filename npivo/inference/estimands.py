"""The one route from an estimand to its estimate and variance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from npivo.arrays import Floats
from npivo.diagnostics.records import Effects
from npivo.fit import Fit, Grouping
from npivo.inference.averages import average, weighted_responses
from npivo.inference.terms import Term
from npivo.rows.fold import Rows
from npivo.schema import Schema

# "debiased": moved to where the instruments put it, with the variance of that correction.
# "weighted": the instrument-weighted response to each treatment column, whatever the terms.
# "plug-in": the curve's own average, with the curve's error.
# "checked": the plug-in, with the debiased average's error and the gap between the two.
Route = Literal["debiased", "weighted", "plug-in", "checked"]


@dataclass(frozen=True)
class Estimand:
    """Each term's average in each group of the rows, the terms of one group together."""

    terms: tuple[Term, ...]
    rows: Rows
    grouping: Grouping = Grouping()  # noqa: RUF009
    route: Route = "debiased"
    similar: bool = False  # the terms lie along one curve: see `average`
    weak: bool = True  # whether their weakness is wanted, which for many is most of the cost


@dataclass(frozen=True)
class Estimate:
    """In encoded units."""

    averages: Effects
    own_variance: Floats  # of each term, for what the fit cannot know there; shared by the groups

    @property
    def effects(self) -> Effects:
        """With both parts of the variance."""
        own = np.resize(self.own_variance, len(self.averages.estimates))
        return replace(self.averages, covariance=self.averages.covariance + np.diag(own))


def route_of(schema: Schema, term: Term, grouping: Grouping) -> Route:
    """At set doses of a continuous treatment there is no regular estimate to debias towards, so
    the fit's own allowance for the penalty's bias serves. A group needs its own moments."""
    if not term.at_set_doses or grouping.own_moments:
        return "debiased"
    return "checked" if schema.proximal else "plug-in"


def averages_of(estimand: Estimand, fit: Fit, curve_error: Callable[[], Floats]) -> Effects:
    """`curve_error` gives the covariance of the curve's coefficients, which costs a pass."""
    rows, grouping = estimand.rows, estimand.grouping
    if estimand.route == "weighted":
        return weighted_responses(fit, rows, grouping)
    mean = partial(average, fit, rows, estimand.terms, grouping, similar=estimand.similar)
    if estimand.route == "plug-in":
        return mean(curve_error())
    if estimand.route == "debiased":
        return mean(weak=estimand.weak)
    debiased = mean(weak=False)
    # As in Calonico, Cattaneo and Titiunik (2014), the plug-in is the more accurate curve.
    plug_in = mean(np.zeros((len(fit.curve.coefficients),) * 2)).estimates
    gap = debiased.estimates - plug_in
    return Effects(plug_in, debiased.covariance + np.outer(gap, gap), df=debiased.df)
