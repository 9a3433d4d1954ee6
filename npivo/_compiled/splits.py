"""The best places to cut binned columns."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from npivo._compiled.jit import compiled
from npivo.arrays import Floats, Integers


@compiled
def best_split(
    bins: NDArray[np.uint16],
    count: int,
    rows: Integers,
    sums: Floats,
    weights: Floats,
    least: float,
) -> tuple[float, int, int]:
    """The fall in squared error, the column, and the last bin on the left, over some rows.

    `bins` is (columns, all rows) of codes below `count`, and `sums` holds each row's weight times
    its residual. Each side keeps a weight of at least `least`.
    """
    own_sums, own_weights = sums[rows], weights[rows]
    total, mass = own_sums.sum(), own_weights.sum()
    best, best_column, best_bin = 0.0, 0, 0
    for column in range(len(bins)):
        codes = bins[column]
        tally = np.zeros((count, 2))
        for at in range(len(rows)):
            code = codes[rows[at]]
            tally[code, 0] += own_sums[at]
            tally[code, 1] += own_weights[at]
        left, left_mass = 0.0, 0.0
        for code in range(len(tally) - 1):
            if not tally[code, 1]:
                continue
            left += tally[code, 0]
            left_mass += tally[code, 1]
            if least <= left_mass <= mass - least:
                gap = left - total * left_mass / mass
                gain = gap * gap * mass / (left_mass * (mass - left_mass))
                # Gains that differ by rounding alone must not change the choice.
                if gain > best * (1 + 1e-9):
                    best, best_column, best_bin = gain, column, code
    return best, best_column, best_bin


@compiled
def cuts_below(cuts: Floats, values: Floats) -> NDArray[np.uint16]:
    """As `searchsorted`, whose branches are ten times as slow on values in random order."""
    step = 1
    while 2 * step <= len(cuts):
        step *= 2
    padded, counts = np.full(2 * step, np.inf), np.zeros(len(values), np.uint64)
    padded[1 : len(cuts) + 1] = cuts
    while step:
        for at in range(len(values)):
            further = counts[at] + np.uint64(step)
            counts[at] += np.uint64(step) * np.uint64(padded[further] < values[at])
        step //= 2
    return counts.astype(np.uint16)
