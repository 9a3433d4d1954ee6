"""A regression tree with random cuts, grown on some rows and read at the others."""

from __future__ import annotations

import numpy as np

from npivo._compiled.jit import compiled
from npivo.arrays import Floats, Integers


@compiled
def tree_means(
    inputs: Floats,
    sums: Floats,
    weights: Floats,
    grown: Integers,
    read: Integers,
    draws: Floats,
    least: int,
) -> Floats:
    """The mean of the `grown` rows in the leaf of each row in `read`, and 0 at all other rows.

    `sums` holds each row's weight times its target. A node tries one cut in each input, at a row
    that `draws` picks, and takes the best that leaves `least` rows on each side (Geurts,
    Ernst and Wehenkel 2006). The two lists of rows are reordered.
    """
    width, used = inputs.shape[1], 0
    means, cuts, tally = np.zeros(len(inputs)), np.empty(width), np.empty((3, width))
    nodes = [(0, len(grown), 0, len(read))]
    while nodes:
        start, stop, first, last = nodes.pop()
        total, mass = 0.0, 1e-300
        for row in grown[start:stop]:
            total += sums[row]
            mass += weights[row]
        best, chosen = 0.0, -1
        if stop - start >= 2 * least and last > first:
            for column in range(width):
                used += 1
                cuts[column] = inputs[
                    grown[start + int(draws[used % len(draws)] * (stop - start))], column
                ]
            tally[:] = 0
            for row in grown[start:stop]:
                for column in range(width):
                    left = inputs[row, column] <= cuts[column]
                    tally[0, column] += left * sums[row]
                    tally[1, column] += left * weights[row]
                    tally[2, column] += left
            for column in range(width):
                if least <= tally[2, column] <= stop - start - least:
                    left_mass = tally[1, column]
                    gap = tally[0, column] - total * left_mass / mass
                    gain = gap * gap / (left_mass * (mass - left_mass) + 1e-300)
                    if gain > best * (1 + 1e-9):
                        best, chosen = gain, column
        if chosen < 0:
            means[read[first:last]] = total / mass
            continue
        middle = start + _partition(grown[start:stop], inputs[:, chosen], cuts[chosen])
        between = first + _partition(read[first:last], inputs[:, chosen], cuts[chosen])
        nodes.append((start, middle, first, between))
        nodes.append((middle, stop, between, last))
    return means


@compiled
def _partition(rows: Integers, values: Floats, cut: float) -> int:
    """Puts first the rows whose values are at most the cut, and counts them."""
    count = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[count] = rows[count], row
        count += values[row] <= cut
    return count
