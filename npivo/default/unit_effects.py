"""Fixed effects in an index, without the treatments of their own rows.

A level's fitted effect is the mean of its rows' treatments, errors and all. Fixed effects remove it
from a linear instrument, but not from a curved function of the index. So where that could matter
it gives way to what the level's instruments and covariates predict of it (Mundlak 1978).
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.gp.screening import linear_coefficients
from npivo.rows.levels import LevelEffects
from npivo.rows.sums import Summer


def without_own_treatments(
    summer: Summer, effects: LevelEffects, index: Floats, instruments_part: Floats
) -> Floats:
    """The levels' effects in an index, whose coefficients are on the columns behind `effects`."""
    parts = np.column_stack([instruments_part, index - instruments_part])
    table = effects.table @ np.append(-index, 1.0)
    for levels in summer.spans:
        means, weights = effects.table[levels, :-1] @ parts, summer.level_weights[levels]
        table[levels] = _tempered(table[levels], means, weights, summer.rows.count)
    return table


def _tempered(effects: Floats, means: Floats, weights: Floats, rows: int) -> Floats:
    """The bias from L levels is about L / sqrt(rows) standard errors; the share kept bounds it."""
    means = np.column_stack([np.ones(len(means)), means])
    predicted = means @ linear_coefficients(means, effects, weights)
    return predicted + (effects - predicted) / (1 + len(effects) ** 2 / rows)
