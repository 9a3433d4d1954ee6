"""The rows of one stage, with the absorbed factors' effects in them.

A split by clusters leaves a stage without some levels. Such a level gets its factor's mean effect.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from npivo.arrays import Floats, Mask
from npivo.rows.block import Block
from npivo.rows.fold import Columns, Rows
from npivo.rows.levels import LevelEffects
from npivo.rows.sums import Summer
from npivo.schema import Schema


class Subsample:
    """Some rows, or those of them whose `group` is `half`."""

    def __init__(self, schema: Schema, rows: Rows, half: int | None = None) -> None:
        self.rows = rows if half is None else rows.where(partial(_in_half, half))
        self.count, self.weight = self.rows.count, float(self.rows.sum(_weight)[0])
        self._summer = Summer(schema, self.rows, self.weight)
        self._seen = self._summer.level_weights > 0

    @property
    def levels(self) -> int:
        """Of the absorbed factors, that occur here."""
        return int(self._seen.sum())

    def products(self, columns: Columns) -> tuple[Floats, LevelEffects]:
        """As `Summer.products`."""
        gram, effects = self._summer.products(columns)
        return gram, self._completed(effects.table[self._seen])

    def dummies(self, block: Block) -> Floats:
        """A column for each level that occurs here."""
        return self._completed(np.eye(self.levels))(block)

    def level_effects(self, coefficients: Floats) -> LevelEffects:
        """From the coefficients of `dummies`."""
        return self._completed(coefficients[:, None])

    def _completed(self, seen: Floats) -> LevelEffects:
        summer = self._summer
        table = np.zeros((summer.levels, seen.shape[1]))
        table[self._seen] = seen
        for levels in summer.spans:
            weights = summer.level_weights[levels]
            table[levels][~self._seen[levels]] = weights @ table[levels] / weights.sum()
        return LevelEffects(summer.starts, table)


def _in_half(half: int, block: Block) -> Mask:
    return np.asarray(block.group == half)


def _weight(block: Block) -> tuple[float]:
    return (block.weights.sum(),)
