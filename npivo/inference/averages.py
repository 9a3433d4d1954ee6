"""Averages of terms over the rows, overall or by group, with their covariance.

A first pass, over a sample where the rows are many, finds each average's gradient in the
coefficients. A second pass, over all rows, averages each row's plug-in value plus the fit's
correction; the spread of those scores counts the variance of averaging over rows as well.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from npivo.arrays import Floats, Integers
from npivo.blocks import single_threaded_blas
from npivo.caller import warn
from npivo.constants import ANCHORS, EVALUATIONS, SAMPLE_ROWS, SURVEY_ROWS, SURVEY_ROWS_PER_GROUP
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.fit import Correction, Curve, Fit, Grouping
from npivo.inference.few_clusters import by_own_clusters
from npivo.inference.terms import Term
from npivo.rows.block import Block
from npivo.rows.fold import Rows

MOST_AVERAGES = 4_000  # their covariance matrix, and a block's scores, take 130 MB each
_SMALL_GROUP = 20


@dataclass(frozen=True)
class _FirstPass:
    """What the first pass finds, for G groups and T terms."""

    gradients: Floats  # (G, T, p)
    means: Floats  # (G, T)
    noise: Floats  # (G, T, T): the covariance of `means` as an average of independent rows


def average(
    fit: Fit,
    rows: Rows,
    terms: tuple[Term, ...],
    grouping: Grouping,
    coefficient_covariance: Floats | None = None,
    *,
    similar: bool = False,
) -> Effects:
    """Each term's average in each group, the terms of one group together, in encoded units.

    The averages are debiased, unless `coefficient_covariance` is given: they are then plug-in
    estimates that take the fit's error from it. `similar` terms, such as f at neighbouring doses,
    are not all evaluated on all rows: the second pass evaluates a few anchors and predicts the
    other terms from them, and the noise of what that leaves out is counted.
    """
    if grouping.count * len(terms) > MOST_AVERAGES:
        raise NpivoError(
            f"{grouping.count:,} groups times {len(terms):,} terms are more than the "
            f"{MOST_AVERAGES:,} averages that one call can give; use fewer groups or doses"
        )
    sizes, totals = _group_sizes(rows, grouping)
    if grouping.count > 1 and (small := int((sizes < _SMALL_GROUP).sum())):
        warn(
            f"{small:,} of the {grouping.count:,} groups have fewer than {_SMALL_GROUP} rows (the "
            f"smallest has {sizes.min():.0f}), so their intervals may be too narrow."
        )
    curve = fit.averaged_curve if coefficient_covariance is None else fit.curve
    survey = _survey(curve, rows, terms, grouping, sizes)
    gradients = survey.gradients.reshape(-1, survey.gradients.shape[-1])
    with single_threaded_blas():
        anchors, loadings = np.arange(len(terms)), np.eye(len(terms))
        if similar:
            anchors, loadings = _choose_anchors(survey.noise.sum(axis=0), rows.count)
        leftover = np.eye(len(terms))
        leftover[anchors] -= loadings
        covariance = linalg.block_diag(*(leftover.T @ survey.noise @ leftover))
        correction = None
        if coefficient_covariance is None:
            correction = fit.correction(rows, survey.gradients, grouping)
        else:
            covariance += gradients @ coefficient_covariance @ gradients.T

    anchor_terms = tuple(terms[anchor] for anchor in anchors)
    scores = _Scores(
        curve,
        anchor_terms,
        loadings,
        survey.means[:, anchors],
        grouping,
        totals / rows.count,
        correction,
    )
    found = _mean_of(scores, rows, correction)
    covariance = found.covariance + (covariance + covariance.T) / 2
    return replace(found, estimates=survey.means.ravel() + found.estimates, covariance=covariance)


def gradients_of(curve: Curve, rows: Rows, terms: tuple[Term, ...]) -> Floats:
    """(1, terms, p): of the terms' averages over all rows, in the curve's coefficients."""
    return _survey(curve, rows, terms, Grouping(), np.array([float(rows.count)])).gradients


def weighted_responses(fit: Fit, rows: Rows, grouping: Grouping) -> Effects:
    """Each group's instrument-weighted response to each treatment column, in encoded units."""
    with single_threaded_blas():
        correction = fit.weighted_response(rows, grouping)
    return _mean_of(correction.scores, rows, correction)


def _mean_of(
    scores: Callable[[Block], Floats], rows: Rows, correction: Correction | None
) -> Effects:
    total, spread = rows.score_moments(scores)
    # Only residuals are shrunk by fitting; a plain mean uses one parameter.
    parameters = 1.0 if correction is None else correction.freedom
    spread *= rows.dependence.small_sample_factor(rows.count, parameters) / rows.count**2
    if correction is None:
        return Effects(total / rows.count, spread)
    count, df = len(total) // 2, None
    if rows.dependence.clusters:
        spread, df = by_own_clusters(rows, correction, spread)
    else:
        spread += correction.covariance
    weakness = np.column_stack([np.diagonal(spread, count), np.diagonal(spread)[count:]])
    return Effects(total[:count] / rows.count, spread[:count, :count], weakness, df)


@dataclass(frozen=True)
class _Scores:
    """Each row's part in how far the averages lie from those that the survey found."""

    curve: Curve
    anchors: tuple[Term, ...]
    loadings: Floats  # (anchors, T)
    centers: Floats  # (G, anchors)
    grouping: Grouping
    shares: Floats  # (G,): of the total weight
    correction: Correction | None

    def __call__(self, block: Block) -> Floats:
        values = np.column_stack([term.linearise(self.curve, block)[1] for term in self.anchors])
        member = self.grouping.indicators(block)
        centred = (values - member @ self.centers) @ self.loadings
        scores = (member / self.shares)[:, :, None] * centred[:, None, :]
        scores = scores.reshape(len(block), self.shares.size * centred.shape[1])
        if self.correction is None:
            return scores
        both = self.correction.scores(block)
        both[:, : scores.shape[1]] += scores
        return both


def _group_sizes(rows: Rows, grouping: Grouping) -> tuple[Floats, ...]:
    """Each group's number of rows, and its total weight."""
    if grouping.codes is None:
        return (np.array([float(rows.count)]),) * 2
    return rows.sum(partial(_count_groups, grouping))


def _count_groups(grouping: Grouping, block: Block) -> tuple[Floats, ...]:
    member = grouping.indicators(block)
    return member.sum(axis=0), block.weights @ member


def _survey(
    curve: Curve, rows: Rows, terms: tuple[Term, ...], grouping: Grouping, sizes: Floats
) -> _FirstPass:
    fewest, most = SURVEY_ROWS
    size = int(np.clip(EVALUATIONS // len(terms), fewest, SAMPLE_ROWS))
    size = max(size, int(SURVEY_ROWS_PER_GROUP * rows.count / sizes.min()))
    if size < min(rows.count, most):
        sample = rows.sample(size)
        # A group of identical rows enters a sample whole or not at all.
        if grouping.indicators(sample).any(axis=0).all():
            rows = Rows.of(sample)
    weight, gradients, sums, products = rows.sum(partial(_survey_sums, curve, terms, grouping))
    means = sums / weight[:, None]
    # Sums with squared weights of (1, values)(1, values)' give those of the centred values.
    centring = np.concatenate(
        [-means[:, :, None], np.tile(np.eye(len(terms)), (len(means), 1, 1))], 2
    )
    with single_threaded_blas():
        noise = centring @ products @ centring.transpose(0, 2, 1)
    return _FirstPass(gradients / weight[:, None, None], means, noise / weight[:, None, None] ** 2)


def _survey_sums(
    curve: Curve, terms: tuple[Term, ...], grouping: Grouping, block: Block
) -> tuple[Floats, ...]:
    weighted = grouping.indicators(block).T * block.weights
    gradients = np.empty((grouping.count, len(terms), len(curve.coefficients)))
    values = np.ones((len(block), 1 + len(terms)))
    for place, term in enumerate(terms):
        features, values[:, 1 + place] = term.linearise(curve, block)
        gradients[:, place] = weighted @ features
    scaled = (values[weights > 0] * weights[weights > 0, None] for weights in weighted)
    products = np.stack([group.T @ group for group in scaled])
    return weighted.sum(axis=1), gradients, weighted @ values[:, 1:], products


def _choose_anchors(covariance: Floats, row_count: int) -> tuple[Integers, Floats]:
    """The terms that explain most of the others' spread, and the others' regression on them."""
    limit = np.clip(EVALUATIONS // row_count, *ANCHORS)
    remainder, anchors = covariance.copy(), list[int]()
    floor = 1e-10 * abs(np.diag(covariance)).max()
    while len(anchors) < limit and (open_ := np.diag(remainder) > floor).any():
        explained = (remainder**2).sum(axis=0) / np.where(open_, np.diag(remainder), np.inf)
        best = int(explained.argmax())
        anchors.append(best)
        remainder -= np.outer(remainder[best], remainder[best]) / remainder[best, best]
    chosen = np.array(anchors or [0])
    return chosen, np.linalg.pinv(covariance[np.ix_(chosen, chosen)]) @ covariance[chosen]
