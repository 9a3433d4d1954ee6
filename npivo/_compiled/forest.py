"""A regression tree with random cuts, grown on some rows and read at the others."""

from __future__ import annotations

import numpy as np

from npivo._compiled.jit import compiled
from npivo.arrays import Floats, Integers


@compiled
def tree_means(
    table: Floats,
    width: int,
    values: Floats,
    grown: Integers,
    read: Integers,
    draws: Floats,
    least: int,
    out: Floats,
) -> None:
    """Adds to `out`, at each row in `read`, the mean `values` of the `grown` rows in its leaf.

    `table` has `width` inputs, the weights, and the weights times each target that guides the cuts.
    A node tries one cut in each input, at a row that `draws` picks, and takes the best that leaves
    `least` rows on each side (Geurts, Ernst and Wehenkel 2006). The lists of rows are reordered.
    """
    guides, used = table.shape[1] - width, 0
    cuts, lefts, counts = np.empty(width), np.empty(width), np.empty(width)
    tally, totals = np.empty((guides, width)), np.empty(guides)
    nodes = [(0, len(grown), 0, len(read))]
    while nodes:
        start, stop, first, last = nodes.pop()
        best, chosen = 0.0, -1
        if last == first:
            continue
        if stop - start >= 2 * least:
            for column in range(width):
                used += 1
                row = grown[start + int(draws[used % len(draws)] * (stop - start))]
                cuts[column] = table[row, column]
            tally[:], totals[:], counts[:] = 0, 0, 0
            for row in grown[start:stop]:
                for column in range(width):
                    lefts[column] = table[row, column] <= cuts[column]
                    counts[column] += lefts[column]
                for guide in range(guides):
                    size = table[row, width + guide]
                    totals[guide] += size
                    for column in range(width):
                        tally[guide, column] += lefts[column] * size
            for column in range(width):
                if least <= counts[column] <= stop - start - least:
                    left, mass, gain = tally[0, column], totals[0] + 1e-300, 0.0
                    for guide in range(1, guides):
                        gain += (tally[guide, column] - totals[guide] * left / mass) ** 2
                    gain /= left * (mass - left) + 1e-300
                    if gain > best * (1 + 1e-9):
                        best, chosen = gain, column
        if chosen < 0:
            _add_means(table[:, width], values, grown[start:stop], read[first:last], out)
            continue
        middle = start + _partition(grown[start:stop], table[:, chosen], cuts[chosen])
        between = first + _partition(read[first:last], table[:, chosen], cuts[chosen])
        nodes.append((start, middle, first, between))
        nodes.append((middle, stop, between, last))


@compiled
def _add_means(
    weights: Floats, values: Floats, grown: Integers, read: Integers, out: Floats
) -> None:
    for column in range(values.shape[1]):
        total, mass = 0.0, 1e-300
        for row in grown:
            total += weights[row] * values[row, column]
            mass += weights[row]
        for row in read:
            out[row, column] += total / mass


@compiled
def _partition(rows: Integers, values: Floats, cut: float) -> int:
    """Puts first the rows whose values are at most the cut, and counts them."""
    count = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[count] = rows[count], row
        count += values[row] <= cut
    return count
