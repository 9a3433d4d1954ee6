"""Whether a curve in the instruments is confirmed by rows at other values of them.

An instrument made of other rows' treatments, such as a judge's leniency, is valid only in functions
that were not fitted to the row's own group: among a judge's cases, it gives each treatment away.
Such a fit gains nothing on a stretch of the instrument that it has not seen.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.constants import CONFIRMED_SHARE, FEWEST_PULLS, STRETCH, STRETCH_FOLDS
from npivo.gp.algebra import posterior_factor
from npivo.gp.block_priors import Prior, whiten
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block
from npivo.rows.fold import Columns
from npivo.rows.levels import LevelEffects


def is_confirmed(
    space: Workspace,
    columns: Columns,
    pull: Columns,
    effects: LevelEffects,
    curved: list[Prior],
    linear: list[Prior],
) -> bool:
    """Whether `curved` keeps some of its gain over `linear` when stretches are left out in turn."""
    pulls = np.unique(pull(space.sample).round(9))
    if len(pulls) < FEWEST_PULLS:
        return True
    edges = _edges(pulls)

    def by_fold(block: Block) -> Floats:
        values = effects.remove(block, columns(block)) * np.sqrt(block.weights)[:, None]
        fold = np.searchsorted(edges, pull(block)) % STRETCH_FOLDS
        return np.array([own.T @ own for own in (values[fold == k] for k in range(STRETCH_FOLDS))])

    grams = space.summed(by_fold) * space.large_worth

    def losses(priors: list[Prior]) -> Floats:
        folds = [whiten(gram, priors) for gram in grams]
        whole = np.sum(folds, axis=0)
        return np.array([_loss(whole, whole), sum(_loss(whole - held, held) for held in folds)])

    seen, unseen = losses(linear) - losses(curved)
    return bool(unseen > CONFIRMED_SHARE * seen)


def _edges(values: Floats) -> Floats:
    """The widest gap of each stretch, so that a clump of values stays whole."""
    middles, gaps = (values[1:] + values[:-1]) / 2, np.diff(values)
    stretch = np.rint(middles / STRETCH)
    order = np.lexsort([gaps.round(8), stretch])
    return middles[order[np.diff(stretch[order], append=np.inf) > 0]]


def _loss(trained: Floats, held: Floats) -> float:
    factor = posterior_factor(trained[:-1, :-1])
    residual = np.append(factor @ (trained[-1, :-1] @ factor), -1.0)
    return float(residual @ held @ residual)
