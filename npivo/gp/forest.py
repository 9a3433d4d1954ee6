"""A forest's means at rows that it was not grown on."""

from __future__ import annotations

import numpy as np

from npivo._compiled.forest import tree_means
from npivo.arrays import Floats, Integers
from npivo.blocks import stream_threads
from npivo.constants import FOREST_LEAF_ROWS, FOREST_ROUNDS, FOREST_ROWS_TIMES_ROUNDS

_DRAWS = 4096


def held_out_forest(
    inputs: Floats, guides: Floats, values: Floats, weights: Floats, units: Integers
) -> Floats:
    """At each row, the mean `values` of its neighbours in trees that saw no row of its unit.

    The trees are grown to predict the `guides`, each on half of the units.
    """
    table = np.column_stack([inputs, weights, weights[:, None] * guides])
    table, values = np.ascontiguousarray(table), np.ascontiguousarray(values)

    def one_round(seed: int) -> Floats:
        rng, found = np.random.default_rng(seed), np.zeros(values.shape)
        odd = rng.permutation(units.max() + 1)[units] % 2 == 1
        for half in (odd, ~odd):
            rows, draws = (np.flatnonzero(half), np.flatnonzero(~half)), rng.random(_DRAWS)
            tree_means(table, inputs.shape[1], values, *rows, draws, FOREST_LEAF_ROWS, found)
        return found

    rounds = np.clip(FOREST_ROWS_TIMES_ROUNDS // len(values), *FOREST_ROUNDS)
    return np.asarray(sum(stream_threads(one_round, range(rounds))) / rounds)
