"""Averages of terms over the rows, overall or by group, with their covariance.

A first pass, over a sample where the rows are many, finds each average's gradient in the
coefficients. A second pass, over all rows, averages each row's plug-in value plus the fit's
correction; the spread of those scores counts the variance of averaging over rows as well.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import single_threaded_blas
from npivo.caller import warn
from npivo.constants import ANCHORS, EVALUATIONS, SAMPLE_ROWS, SURVEY_ROWS, SURVEY_ROWS_PER_GROUP
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.fit import Curve, Fit, Grouping
from npivo.gp.algebra import spans
from npivo.inference.scoring import PlugIn, corrected_means, plug_in_means
from npivo.inference.terms import Term
from npivo.inference.together import linearise_all
from npivo.rows.block import Block
from npivo.rows.fold import Rows

MOST_AVERAGES = 4_000  # their covariance matrix takes 130 MB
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
    weak: bool = True,
) -> Effects:
    """Each term's average in each group, the terms of one group together, in encoded units.

    The averages are debiased, unless `coefficient_covariance` is given: they are then plug-in
    estimates that take the fit's error from it. `similar` terms, such as f at neighbouring doses,
    are not all evaluated on all rows: the second pass evaluates a few anchors and predicts the
    other terms from them, and the noise of what that leaves out is counted. Unless `weak`,
    they may lack their weakness.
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
        unexplained = leftover.T @ survey.noise @ leftover

    anchor_terms = tuple(terms[anchor] for anchor in anchors)
    centers, shares = survey.means[:, anchors], totals / rows.count
    plug_in = PlugIn(curve, anchor_terms, loadings, centers, grouping, shares)
    if coefficient_covariance is None:
        with single_threaded_blas():
            correction = fit.correction(rows, survey.gradients, grouping)
        found = corrected_means(rows, correction, plug_in, weak)
        covariance = found.covariance
    else:
        found = plug_in_means(rows, plug_in)
        with single_threaded_blas():
            covariance = found.covariance + gradients @ coefficient_covariance @ gradients.T
    for group, own in zip(spans([len(terms)] * grouping.count), unexplained, strict=True):
        covariance[group, group] += own
    estimates = survey.means.ravel() + found.estimates
    return replace(found, estimates=estimates, covariance=(covariance + covariance.T) / 2)


def gradients_of(curve: Curve, rows: Rows, terms: tuple[Term, ...]) -> Floats:
    """(1, terms, p): of the terms' averages over all rows, in the curve's coefficients."""
    return _survey(curve, rows, terms, Grouping(), np.array([float(rows.count)])).gradients


def weighted_responses(fit: Fit, rows: Rows, grouping: Grouping) -> Effects:
    """Each group's instrument-weighted response to each treatment column, in encoded units."""
    with single_threaded_blas():
        correction = fit.weighted_response(rows, grouping)
    return corrected_means(rows, correction)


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
    gradients, values = linearise_all(terms, curve, block, weighted)
    values = np.column_stack([np.ones(len(block)), values])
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
    # The anchors are nearly collinear, so an explicit inverse would lose most of the digits.
    return chosen, np.linalg.lstsq(covariance[np.ix_(chosen, chosen)], covariance[chosen], 1e-15)[0]
