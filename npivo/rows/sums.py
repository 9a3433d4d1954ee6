"""Weighted products of columns over all rows, within the levels of any absorbed factors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import block_slices, stream_threads
from npivo.rows.block import Block
from npivo.rows.fold import Columns, Rows
from npivo.rows.levels import LevelEffects, LevelSums, no_effects
from npivo.rows.solver import solver_of
from npivo.schema import Schema

_ROUNDING = 3e-14
_RIDGE = 1e-10  # of each level's weight. It shares out what two factors both hold
_SOLVED_TOGETHER = 8  # columns: enough to fill the processor's vectors, few enough for its cache
_HELD_ENTRIES = 500_000


class Summer:
    """Makes passes over the rows. The absorbed factors are partialled out without dense dummies."""

    def __init__(self, schema: Schema, rows: Rows, weight: float | None = None) -> None:
        """`weight` is the rows' total, where it is not their count."""
        self.rows, self.weight = rows, weight or rows.count
        counts = [len(factor.levels) for factor in schema.absorbed]
        self.starts, self.levels = np.cumsum([0, *counts])[:-1], sum(counts)
        self.sloped = np.repeat([factor.sloped for factor in schema.absorbed], counts) == 1
        self.level_weights = np.empty(0)  # the sums of each level's squared loadings
        if self.levels:
            from scipy.sparse import diags_array

            held = rows.sum(partial(_shared_weights, self.starts, self.levels))[0]
            normal = held.total()
            self.level_weights = normal.diagonal()
            self._ridge = _RIDGE * self.level_weights + 1e-12
            factors = np.repeat(np.arange(len(counts)), counts)
            self._solve = solver_of(normal + diags_array(self._ridge), factors)

    def products(self, columns: Columns) -> tuple[Floats, LevelEffects]:
        """The products of the columns less their level effects, and those effects."""
        if not self.levels:
            gram = products_of(self.rows, columns)
            return gram, no_effects(len(gram))
        gram, by_level = self.rows.sum(partial(_level_products, columns, self.starts, self.levels))
        table, heights = by_level.total(), ~self.sloped
        mean = heights @ table / self.level_weights[heights].sum()
        gram = guard_rounding(gram) + self.weight * np.outer(mean, mean) - self._absorb(table)
        for levels in (spread := [at for at in self.spans if heights[at.start]]):
            table[levels] -= mean / len(spread)
        return gram, LevelEffects(self.starts, table)

    @property
    def spans(self) -> list[slice]:
        """Of each factor's levels."""
        return list(map(slice, self.starts, [*self.starts[1:], self.levels]))

    def _absorb(self, table: Floats) -> Floats:
        """Turn the sums by level into effects, in place. Gives the products that they explain."""

        def solve(own: slice) -> Floats:
            sums = table[:, own].copy()
            table[:, own] = effects = self._solve(sums)
            effects *= self._ridge[:, None]
            sums += effects
            return sums

        explained = np.zeros((table.shape[1],) * 2)
        parts = block_slices(table.shape[1], _SOLVED_TOGETHER)
        for own, sums in zip(parts, stream_threads(solve, parts), strict=True):
            explained[: own.stop, own] = table[:, : own.stop].T @ sums
        return np.asarray(np.triu(explained) + np.triu(explained, 1).T)


def products_of(rows: Rows, columns: Columns) -> Floats:
    """The products of the columns as they are, whatever factors the model absorbs."""
    return guard_rounding(rows.sum(partial(_block_products, columns))[0])


def guard_rounding(gram: Floats) -> Floats:
    """Whitening magnifies a sum's rounding, and this with it, which keeps the result positive."""
    return gram + np.diag(_ROUNDING * np.diagonal(gram))


@dataclass(frozen=True)
class _SharedWeights:
    """The weight that each two levels share, as entries that are merged whenever they double."""

    levels: int
    parts: tuple[tuple[Floats, Integers, Integers], ...]

    def __add__(self, other: _SharedWeights) -> _SharedWeights:
        both = _SharedWeights(self.levels, self.parts + other.parts)
        sizes = [len(part[0]) for part in both.parts]
        if sum(sizes) < max(2 * sizes[0], _HELD_ENTRIES):
            return both
        merged = both.total().tocoo()
        return _SharedWeights(self.levels, ((merged.data, merged.row, merged.col),))

    def total(self) -> Any:
        from scipy.sparse import csr_array

        weights, *places = map(np.concatenate, zip(*self.parts, strict=True))
        return csr_array((weights, places), shape=(self.levels,) * 2)


def _shared_weights(starts: Integers, levels: int, block: Block) -> tuple[Any]:
    places = (block.absorbed + starts).astype(np.int32)
    entries = block.level_loadings * np.sqrt(block.weights)[:, None]
    left, right = np.divmod(np.arange(len(starts) ** 2), len(starts))
    parts = entries[:, left] * entries[:, right], places[:, left], places[:, right]
    return (_SharedWeights(levels, (tuple(part.ravel() for part in parts),)),)  # type: ignore[arg-type]


def _level_products(
    columns: Columns, starts: Integers, levels: int, block: Block
) -> tuple[Any, ...]:
    values = np.ascontiguousarray(columns(block))
    held = block.absorbed + starts, block.level_loadings * block.weights[:, None], values
    return _weighted_products(values, block.weights), LevelSums(levels, [held])


def _block_products(columns: Columns, block: Block) -> tuple[Floats]:
    return (_weighted_products(columns(block), block.weights),)


def _weighted_products(values: Floats, weights: Floats) -> Floats:
    if (weights != 1).any():
        values = values * np.sqrt(weights)[:, None]
    return np.asarray(values.T @ values)
