"""Tables with a row for each level of some factors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo._compiled.levels import add_by_level, add_from_levels
from npivo.arrays import Floats, Integers
from npivo.blocks import BLOCK_ROWS
from npivo.rows.block import Block

_HELD_ROWS = 2 * BLOCK_ROWS


@dataclass(frozen=True)
class LevelEffects:
    """What the absorbed factors explain of some columns, beyond their overall means."""

    starts: Integers  # each factor's first row of the table
    table: Floats  # (levels, columns)

    def __call__(self, block: Block) -> Floats:
        return self._added(block, 1.0, np.zeros((len(block), self.table.shape[1])))

    def remove(self, block: Block, values: Floats) -> Floats:
        """Take the effects out of `values`, in place."""
        return self._added(block, -1.0, values)

    def _added(self, block: Block, sign: float, values: Floats) -> Floats:
        if len(self.starts):
            places = block.absorbed + self.starts
            add_from_levels(places, sign * block.level_loadings, self.table, values)
        return values

    def combined(self, weights: Floats) -> LevelEffects:
        return LevelEffects(self.starts, self.table @ weights)

    def selected(self, columns: slice | Integers) -> LevelEffects:
        return LevelEffects(self.starts, np.ascontiguousarray(self.table[:, columns]))


def no_effects(columns: int) -> LevelEffects:
    return LevelEffects(np.empty(0, np.int64), np.empty((0, columns)))


@dataclass
class LevelSums:
    """Sums by level. A few rows are held as they are: a table for each block would be vast.

    Adding fills the left one's table in place.
    """

    levels: int
    held: list[tuple[Integers, Floats, Floats]]  # places, loadings and values
    table: Floats | None = None

    def __add__(self, other: LevelSums) -> LevelSums:
        tables = [each.table for each in (self, other) if each.table is not None]
        if len(tables) == 2:
            tables[0] += tables[1]
        both = LevelSums(self.levels, self.held + other.held, tables[0] if tables else None)
        if tables or sum(len(each[0]) for each in both.held) > min(self.levels, _HELD_ROWS):
            both.total()
        return both

    def total(self) -> Floats:
        if self.table is None:
            self.table = np.zeros((self.levels, self.held[0][2].shape[1]))
        for rows in self.held:
            add_by_level(*rows, self.table)
        self.held = []
        return self.table
