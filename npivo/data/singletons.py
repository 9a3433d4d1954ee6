"""Rows that a fixed effect of their own explains in full. They say nothing, and are dropped."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Integers, Mask
from npivo.rows.block import Block
from npivo.schema import Schema


@dataclass(frozen=True)
class HeightFactors:
    """The absorbed factors that give each level a height."""

    columns: Integers  # of Block.absorbed
    starts: Integers
    levels: int

    @classmethod
    def of(cls, schema: Schema) -> HeightFactors:
        factors = [each for each in schema.absorbed if not each.sloped]
        edges = np.cumsum([0, *(len(each.levels) for each in factors)])
        return cls(np.array([each.start for each in factors], np.int64), edges[:-1], edges[-1])

    def places(self, block: Block) -> Integers:
        return block.absorbed[:, self.columns] + self.starts

    def tally(self, block: Block) -> Integers:
        """For each level, its rows, and the sum of their places in each factor.

        Where one row is left, those sums are its places. So no row has to be read again.
        """
        places = self.places(block)
        weights = [None, *(column.repeat(len(self.columns)) for column in places.T)]
        sums = [np.bincount(places.ravel(), each, self.levels) for each in weights]
        return np.column_stack(sums).astype(np.int64)


def emptied_levels(tally: Integers) -> Mask:
    """The levels that have no row once singletons are dropped, and those that this makes."""
    tally, lone = tally.copy(), np.flatnonzero(tally[:, 0] == 1)
    while len(lone):
        rows = np.unique(tally[lone], axis=0)
        for places in rows[:, 1:].T:
            np.subtract.at(tally, places, rows)
        touched = np.unique(rows[:, 1:])
        lone = touched[tally[touched, 0] == 1]
    return np.asarray(tally[:, 0] == 0)
