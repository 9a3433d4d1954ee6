"""Whether a curve in the instruments is confirmed by rows at other values of them.

An instrument made of other rows' treatments, such as a judge's leniency, is valid only in functions
that were not fitted to the row's own group: among a judge's cases, it gives each treatment away.
Such a fit gains nothing on a stretch of the instrument that it has not seen.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.default.location import IndexColumns
from npivo.default.workspace import Workspace
from npivo.gp.algebra import posterior_factor
from npivo.gp.block_priors import Prior, whiten
from npivo.rows.sums import LevelEffects

_STRETCHES, _FOLDS = 20, 4


def held_out_losses(
    space: Workspace, columns: IndexColumns, effects: LevelEffects, rivals: list[list[Prior]]
) -> list[float] | None:
    """The squared error under each list of priors, with stretches of the pull left out in turn.

    None means that the instruments have too few values for that.
    """
    place = space.layout.index[columns.column]
    pulls = np.unique(columns.points(space.sample)[:, place].round(9))
    if len(pulls) < _STRETCHES:
        return None
    ends = np.arange(1, _STRETCHES) * len(pulls) // _STRETCHES
    edges = (pulls[ends - 1] + pulls[ends]) / 2

    def by_fold(block: Block) -> Floats:
        values = effects.remove(block, columns(block)) * np.sqrt(block.weights)[:, None]
        fold = np.searchsorted(edges, columns.points(block)[:, place]) % _FOLDS
        return np.array([own.T @ own for own in (values[fold == k] for k in range(_FOLDS))])

    grams = space.summed(by_fold) * space.worth

    def loss(priors: list[Prior]) -> float:
        whitened, total = [whiten(gram, priors) for gram in grams], 0.0
        for held in whitened:
            trained = sum(whitened) - held
            factor = posterior_factor(trained[:-1, :-1])
            residual = np.append(factor @ (trained[-1, :-1] @ factor), -1.0)
            total += residual @ held @ residual
        return total

    return [loss(priors) for priors in rivals]
