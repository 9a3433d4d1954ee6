"""A forest's predictions at rows that it was not grown on."""

from __future__ import annotations

import numpy as np

from npivo._compiled.forest import tree_means
from npivo.arrays import Floats, Integers
from npivo.blocks import map_threads

_FOLDS, _LEAF_ROWS, _DRAWS = 4, 10, 4096
# Small samples need more trees to still the luck of the cuts, and can afford them.
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROWS_TIMES_ROUNDS = 4, 32, 300_000


def held_out_forest(inputs: Floats, target: Floats, weights: Floats, units: Integers) -> Floats:
    """Each row's prediction comes from trees that saw no row of its unit."""
    inputs, sums = np.ascontiguousarray(inputs), weights * target

    def one_round(seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        folds, found = rng.permutation(units.max() + 1)[units] % _FOLDS, np.zeros(len(sums))
        for fold in range(_FOLDS):
            rows = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            found += tree_means(inputs, sums, weights, *rows, rng.random(_DRAWS), _LEAF_ROWS)
        return found

    rounds = np.clip(_ROWS_TIMES_ROUNDS // len(sums), _FEWEST_ROUNDS, _MOST_ROUNDS)
    return np.asarray(np.mean(map_threads(one_round, range(rounds)), axis=0))
