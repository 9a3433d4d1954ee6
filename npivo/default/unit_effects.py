"""Fixed effects in an index, without the treatments of their own rows.

A level's fitted effect is the mean of its rows' treatments, errors and all. Fixed effects remove it
from a linear instrument, but not from a curved function of the index. So where that could matter
it gives way to what the level's instruments and covariates predict of it (Mundlak 1978).
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.default.workspace import Workspace
from npivo.gp.screening import linear_coefficients
from npivo.rows.sums import LevelEffects


def without_own_treatments(
    space: Workspace, gram: Floats, effects: LevelEffects, index: Floats, instruments_part: Floats
) -> tuple[Floats, Floats]:
    """The index's coefficients on the columns behind `gram`, and its absorbed levels' effects."""
    rows, summer = space.summer.rows.count, space.summer
    dummies = [1 + len(space.layout.o) + columns for columns in space.layout.linear_factors]
    covariates_part, index = index - instruments_part, index.copy()
    for columns in dummies:
        covariates_part[columns] = 0
    parts = np.column_stack([instruments_part, covariates_part])
    table = effects.table @ np.append(-index, 1.0)
    for levels in np.split(np.arange(summer.levels), summer.starts)[1:]:
        means = effects.table[levels, :-1] @ parts
        table[levels] = _tempered(table[levels], means, summer.level_weights[levels], rows)
    for columns in dummies:
        weights = gram[0, columns].clip(1e-12)
        means = gram[columns, :-1] @ parts / weights[:, None]
        index[columns] = _tempered(index[columns], means, weights, rows)
    return index, table


def _tempered(effects: Floats, means: Floats, weights: Floats, rows: int) -> Floats:
    """The bias from L levels is about L / sqrt(rows) standard errors; the share kept bounds it."""
    means = np.column_stack([np.ones(len(means)), means])
    predicted = means @ linear_coefficients(means, effects, weights)
    return predicted + (effects - predicted) / (1 + len(effects) ** 2 / rows)
