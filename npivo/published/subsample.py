"""The rows of one stage, with the absorbed factors' effects in them.

A split by clusters leaves a stage without some levels. Such a level gets its factor's mean effect.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.data.memory import MemoryRows
from npivo.data.rows import Block, Rows, Summand
from npivo.data.schema import Schema
from npivo.rows.sums import Columns, LevelEffects, Summer


class Subsample:
    """Some rows, or those of them whose `group` is `half`."""

    def __init__(self, schema: Schema, rows: Rows, half: int | None = None) -> None:
        self._rows, self._half = rows, half
        self.weight, self.count = map(float, rows.sum(partial(_in_half, half, _sizes))[0])
        self._summer = Summer(schema, _Sums(rows, half, self.weight))
        self._seen = self._summer.level_weights > 0

    @property
    def levels(self) -> int:
        """Of the absorbed factors, that occur here."""
        return int(self._seen.sum())

    @property
    def block(self) -> Block:
        assert isinstance(self._rows, MemoryRows)
        return _half_of(self._rows.block, self._half)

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


@dataclass(frozen=True)
class _Sums:
    rows: Rows
    half: int | None
    count: float  # the total weight

    def sum(self, summand: Summand) -> tuple[Floats, ...]:
        return self.rows.sum(partial(_in_half, self.half, summand))


def _half_of(block: Block, half: int | None) -> Block:
    return block if half is None else block.take(np.flatnonzero(block.group == half))


def _in_half(half: int | None, summand: Summand, block: Block) -> tuple[Floats, ...]:
    return summand(_half_of(block, half))


def _sizes(block: Block) -> tuple[Floats, ...]:
    return (np.array([block.weights.sum(), len(block)]),)
