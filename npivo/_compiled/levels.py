"""Sums and look-ups by level, and the product that conjugate gradients repeat."""

from __future__ import annotations

import numpy as np

from npivo._compiled.jit import compiled
from npivo.arrays import Floats, Integers


@compiled
def add_by_level(places: Integers, loadings: Floats, values: Floats, table: Floats) -> None:
    """Add each row of values, times its loadings, to the table's rows at its places."""
    for row in range(len(places)):
        for factor in range(places.shape[1]):
            own, loading = table[places[row, factor]], loadings[row, factor]
            for column in range(len(own)):
                own[column] += loading * values[row, column]


@compiled
def add_from_levels(places: Integers, loadings: Floats, table: Floats, values: Floats) -> None:
    """The transpose of `add_by_level`."""
    for row in range(len(places)):
        for factor in range(places.shape[1]):
            own, loading = table[places[row, factor]], loadings[row, factor]
            for column in range(len(own)):
                values[row, column] += loading * own[column]


@compiled
def subtract_links(
    starts: Integers, places: Integers, links: Floats, values: Floats, out: Floats
) -> None:
    """Take L'L times the values from `out`, for an L in compressed sparse rows."""
    total = np.empty(values.shape[1])
    for row in range(len(starts) - 1):
        total[:] = 0
        for at in range(starts[row], starts[row + 1]):
            own, link = values[places[at]], links[at]
            for column in range(len(total)):
                total[column] += link * own[column]
        for at in range(starts[row], starts[row + 1]):
            own, link = out[places[at]], links[at]
            for column in range(len(total)):
                own[column] -= link * total[column]
