"""The pass over all rows that gives some averages their estimates and their covariance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import block_slices, single_threaded_blas
from npivo.diagnostics.records import Effects
from npivo.fit import Correction, Curve, Grouping
from npivo.inference.few_clusters import by_own_clusters
from npivo.inference.terms import Term
from npivo.inference.together import linearise_all
from npivo.instrumental.debiasing import Debiasing
from npivo.instrumental.spanning import for_some, spanning_averages
from npivo.rows.block import Block
from npivo.rows.fold import Rows

_WEAK_TOGETHER = 256  # averages whose weakness one pass measures: its cost is their number squared


@dataclass(frozen=True)
class PlugIn:
    """Each row's part in how far the plug-in averages lie from those that the survey found."""

    curve: Curve
    anchors: tuple[Term, ...]
    loadings: Floats  # (anchors, T)
    centers: Floats  # (G, anchors)
    grouping: Grouping
    shares: Floats  # (G,): of the total weight

    def at_anchors(self, block: Block) -> Floats:
        """(rows, G times anchors)."""
        member, centred = self._parts(block)
        return (member[:, :, None] * centred[:, None, :]).reshape(len(block), self.centers.size)

    @property
    def from_anchors(self) -> Floats:
        return np.asarray(np.kron(np.eye(len(self.shares)), self.loadings), np.float64)

    def of_averages(self, places: Integers, block: Block) -> Floats:
        member, centred = self._parts(block)
        groups, terms = np.divmod(places, self.loadings.shape[1])
        return np.asarray(member[:, groups] * (centred @ self.loadings)[:, terms])

    def _parts(self, block: Block) -> tuple[Floats, Floats]:
        values = linearise_all(self.anchors, self.curve, block, np.empty((0, len(block))))[1]
        member = self.grouping.indicators(block)
        return member / self.shares, values - member @ self.centers


def plug_in_means(rows: Rows, plug_in: PlugIn) -> Effects:
    # Only residuals are shrunk by fitting; a plain mean uses one parameter.
    return Effects(*_combined(*_moments(rows, plug_in.at_anchors, 1.0), plug_in.from_anchors))


def corrected_means(
    rows: Rows, correction: Correction, plug_in: PlugIn | None = None, weak: bool = True
) -> Effects:
    """They may lack their weakness, unless `weak`."""
    if (
        isinstance(correction, Debiasing)
        and plug_in is not None
        and len(plug_in.anchors) < plug_in.loadings.shape[1]
        and not (weak and len(correction.shift) <= _WEAK_TOGETHER)
    ):
        sandwich, missed = _through_few(rows, correction, plug_in, weak)
    else:
        sandwich, missed = _each_with_weakness(rows, correction, plug_in)
    covariance, weakness, df = sandwich.covariance, sandwich.weakness, None
    if rows.dependence.clusters:
        scales, least, df = by_own_clusters(rows, correction)
        covariance *= np.outer(scales, scales)
        np.fill_diagonal(covariance, np.maximum(np.diagonal(covariance), least))
        weakness = None if weakness is None else weakness * scales[:, None] ** 2
    if weakness is not None and missed.weakness is not None:
        weakness = weakness + missed.weakness
    covariance += missed.covariance
    return Effects(sandwich.estimates + missed.estimates, covariance, weakness, df)


def _moments(
    rows: Rows, scores: Callable[[Block], Floats], parameters: float
) -> tuple[Floats, Floats]:
    """The scores' mean, and its sandwich."""
    total, spread = rows.score_moments(scores)
    spread *= rows.dependence.small_sample_factor(rows.count, parameters) / rows.count**2
    return total / rows.count, spread


def _combined(means: Floats, covariance: Floats, loadings: Floats) -> tuple[Floats, Floats]:
    with single_threaded_blas():
        return means @ loadings, loadings.T @ covariance @ loadings


def _each_with_weakness(
    rows: Rows, correction: Correction, plug_in: PlugIn | None, first: int = 0
) -> tuple[Effects, Effects]:
    """What the scores show, and what they miss. The averages are the plug-in's from `first` on."""

    def halved(means: Floats, spread: Floats) -> Effects:
        count = len(means) // 2
        weakness = np.column_stack([np.diagonal(spread, count), np.diagonal(spread)[count:]])
        return Effects(means[:count], spread[:count, :count], weakness)

    means, spread = _moments(rows, partial(_summed, correction, plug_in, first), correction.freedom)
    return halved(means, spread), halved(np.zeros_like(means), correction.covariance)


def _summed(correction: Correction, plug_in: PlugIn | None, first: int, block: Block) -> Floats:
    scores = correction.scores(block)
    if plug_in is not None:
        count = scores.shape[1] // 2
        scores[:, :count] += plug_in.of_averages(first + np.arange(count), block)
    return scores


def _through_few(
    rows: Rows, correction: Debiasing, plug_in: PlugIn, weak: bool
) -> tuple[Effects, Effects]:
    """As `_each_with_weakness`, for averages along curves, whose scores a few of them span."""
    with single_threaded_blas():
        few, loadings = spanning_averages(correction)
        count = len(loadings)
        pairs = loadings.T @ few.covariance[:count, :count] @ loadings
    # One column of surprises broadcasts, and so spares the products that only weakness needs.
    scores = partial(_side_by_side, replace(few, surprises=few.surprises[:, :1]), plug_in)
    moments = _moments(rows, scores, correction.freedom)
    sandwich = Effects(*_combined(*moments, np.vstack([loadings, plug_in.from_anchors])))
    missed = Effects(correction.shift, np.add(pairs, correction.bias, out=pairs))
    if not weak:
        return sandwich, missed
    found = []
    for at in block_slices(len(correction.shift), _WEAK_TOGETHER):
        parts = _each_with_weakness(rows, for_some(correction, at), plug_in, at.start)
        found.append(np.array([each.weakness for each in parts]))
    shown, unseen = np.concatenate(found, axis=1)
    return replace(sandwich, weakness=shown), replace(missed, weakness=unseen)


def _side_by_side(few: Debiasing, plug_in: PlugIn, block: Block) -> Floats:
    return np.hstack([few.scores(block)[:, : len(few.shift)], plug_in.at_anchors(block)])
