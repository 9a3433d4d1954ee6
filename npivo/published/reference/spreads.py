"""How much each block of stage I's shrunk predictors counts, beside the others."""

from __future__ import annotations

from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import FLAT, MODEST_AMPLITUDE, TUNED_FACTORS
from npivo.gp.algebra import spans
from npivo.gp.block_priors import Prior, isotropic, retuned
from npivo.nuisance.confirmation import is_confirmed
from npivo.nuisance.workspace import Workspace
from npivo.published.reference.modes import column_of
from npivo.published.reference.predictors import Predictors
from npivo.rows.block import Block
from npivo.rows.levels import LevelEffects


def spreads(
    space: Workspace, predictors: Predictors, gram: Floats, effects: LevelEffects, factors: Integers
) -> Floats:
    """Of the shrunk predictors' coefficients, with a total variance of 1 over the blocks.

    `gram` and `effects` are those of `Predictors.with_factors`. Kernels in continuous instruments
    get nothing unless other stretches of these bear them out.
    """
    features, pulls, widths = predictors.features, predictors.pull_columns, predictors.shrunk_widths
    if not widths:
        return np.empty(0)
    flat, width = pulls.stop + features.flat, pulls.stop + features.known.width
    priors = [
        Prior("shrunk", own, np.sqrt(MODEST_AMPLITUDE) * np.eye(len(own)), MODEST_AMPLITUDE)
        for own in (np.r_[span] for span in spans(widths))
    ]
    priors += [
        isotropic("flat", np.arange(pulls.start, flat), FLAT),
        isotropic("covariates", np.arange(flat, width), 1.0),
    ]
    amplitudes, confirmed = np.zeros(len(widths)), not space.layout.continuous[space.layout.z].any()
    for factor in factors[:TUNED_FACTORS]:
        used = np.r_[:width, width + factor]
        tuned = retuned(priors, gram[np.ix_(used, used)], space.effective_rows)
        amplitudes += np.array([prior.amplitude for prior in tuned[: len(widths)]])
        pull = predictors.pulls[factor % len(predictors.pulls)]
        given = partial(_selected, predictors, used), partial(column_of, pull.value)
        confirmed = confirmed or is_confirmed(
            space, *given, effects.selected(used), tuned, tuned[len(widths) :]
        )
    return np.sqrt(confirmed * amplitudes / amplitudes.sum()).repeat(widths)


def _selected(predictors: Predictors, used: Integers, block: Block) -> Floats:
    return predictors.with_factors(block)[:, used]
