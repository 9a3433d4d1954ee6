"""A forest's predictions at rows that it was not grown on."""

from __future__ import annotations

import numpy as np

from npivo._compiled.forest import tree_means
from npivo.arrays import Floats, Integers
from npivo.blocks import map_threads
from npivo.constants import FOREST_FOLDS, FOREST_LEAF_ROWS, FOREST_ROUNDS, FOREST_ROWS_TIMES_ROUNDS

_DRAWS = 4096


def held_out_forest(inputs: Floats, target: Floats, weights: Floats, units: Integers) -> Floats:
    """Each row's prediction comes from trees that saw no row of its unit."""
    inputs, sums = np.ascontiguousarray(inputs), weights * target

    def one_round(seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        folds, found = (rng.permutation(units.max() + 1)[units] % FOREST_FOLDS, np.zeros(len(sums)))
        for fold in range(FOREST_FOLDS):
            rows = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            found += tree_means(inputs, sums, weights, *rows, rng.random(_DRAWS), FOREST_LEAF_ROWS)
        return found

    rounds = np.clip(FOREST_ROWS_TIMES_ROUNDS // len(sums), *FOREST_ROUNDS)
    return np.asarray(np.mean(map_threads(one_round, range(rounds)), axis=0))
