"""Weighted products of columns over all rows, within the levels of any absorbed factors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block, Rows
from npivo.data.schema import Schema

Columns = Callable[[Block], Floats]

_ROUNDING = 3e-14


@dataclass(frozen=True)
class LevelEffects:
    """What the absorbed factors explain of some columns, beyond their overall means."""

    starts: Integers  # each factor's first row of the table
    table: Floats  # (levels, columns)

    def __call__(self, block: Block) -> Floats:
        return np.asarray(self.table[block.absorbed + self.starts].sum(axis=1))

    def remove(self, block: Block, values: Floats) -> Floats:
        """Take the effects out of `values`, in place."""
        for codes in (block.absorbed + self.starts).T:
            values -= self.table[codes]
        return values

    def combined(self, weights: Floats) -> LevelEffects:
        return LevelEffects(self.starts, self.table @ weights)

    def selected(self, columns: slice | Integers) -> LevelEffects:
        return LevelEffects(self.starts, np.ascontiguousarray(self.table[:, columns]))


def no_effects(columns: int) -> LevelEffects:
    return LevelEffects(np.empty(0, np.int64), np.empty((0, columns)))


class Summer:
    """Makes passes over the rows. The absorbed factors are partialled out without dense dummies."""

    def __init__(self, schema: Schema, rows: Rows) -> None:
        self.rows = rows
        edges = np.cumsum([0, *(len(factor.levels) for factor in schema.absorbed)])
        self.starts, self.levels = edges[:-1], int(edges[-1])
        self.level_weights = np.empty(0)
        if self.levels:
            from scipy.sparse import diags_array
            from scipy.sparse.linalg import splu

            (shared,) = rows.sum(partial(_shared_weights, self.starts, self.levels))
            self.level_weights = shared.diagonal()
            # Two factors both hold the constant.
            ridge = diags_array(1e-10 * self.level_weights + 1e-12)
            self._solver = splu((shared + ridge).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)  # type: ignore[attr-defined]

    def products(self, columns: Columns) -> tuple[Floats, LevelEffects]:
        """The products of the columns less their level effects, and those effects."""
        gram, *rest = self.rows.sum(partial(_block_products, columns, self.starts))
        gram = guard_rounding(gram)
        if not self.levels:
            return gram, no_effects(len(gram))
        by_level: Any = rest[0]
        sums = np.zeros((self.levels, len(gram)))
        sums[by_level.levels] = by_level.sums
        table = self._solver.solve(sums)
        mean = sums.sum(axis=0) / self.level_weights.sum()
        gram = gram - sums.T @ table + self.rows.count * np.outer(mean, mean)
        return (gram + gram.T) / 2, LevelEffects(self.starts, table - mean / len(self.starts))


def products_of(rows: Rows, columns: Columns) -> Floats:
    """The products of the columns as they are, whatever factors the model absorbs."""
    return guard_rounding(rows.sum(partial(_block_products, columns, np.empty(0, np.int64)))[0])


def guard_rounding(gram: Floats) -> Floats:
    """Whitening magnifies a sum's rounding, and this with it, which keeps the result positive."""
    return gram + np.diag(_ROUNDING * np.diagonal(gram))


@dataclass(frozen=True)
class _LevelSums:
    """Sums for only the levels that occur, since a block sees few of them."""

    levels: Integers
    sums: Floats

    @classmethod
    def of(cls, codes: Integers, weights: Floats, values: Floats) -> _LevelSums:
        levels, inverse = np.unique(codes, return_inverse=True)
        return cls(levels, _incidence(inverse.reshape(codes.shape), weights, len(levels)) @ values)

    def __add__(self, other: _LevelSums) -> _LevelSums:
        codes = np.concatenate([self.levels, other.levels])[:, None]
        return self.of(codes, np.ones(len(codes)), np.vstack([self.sums, other.sums]))


def _incidence(codes: Integers, weights: Floats, levels: int) -> Any:
    """Sparse (levels, rows), with each row's weight at each of its levels."""
    from scipy.sparse import csc_array

    rows, factors = codes.shape
    entries = np.repeat(weights, factors), codes.ravel(), np.arange(rows + 1) * factors
    return csc_array(entries, shape=(levels, rows))


def _shared_weights(starts: Integers, levels: int, block: Block) -> tuple[Any]:
    incidence = _incidence(block.absorbed + starts, np.sqrt(block.weights), levels)
    return (incidence @ incidence.T,)


def _block_products(columns: Columns, starts: Integers, block: Block) -> tuple[Any, ...]:
    values = columns(block)
    by_level = (
        [_LevelSums.of(block.absorbed + starts, block.weights, values)] if len(starts) else []
    )
    if (block.weights != 1).any():
        values = values * np.sqrt(block.weights)[:, None]
    return values.T @ values, *by_level
