"""A sample of rows that depends on their contents alone.

Rows that agree after coarse rounding form a cell, whose seeded hash serves as its random number. A
cell of m rows at the sampling rate r gives m * r of them, rounded at random. So a row without a
twin is kept with probability r, and data with few distinct rows are thinned in proportion.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import block_slices, map_threads
from npivo.rows.block import Block, concatenate
from npivo.rows.partitions import Partitions

Keys = NDArray[np.uint64]

# Steps per standard deviation. Neither is round, so that no tidy value lies on a cell's edge.
COARSE_GRID = 20 * np.pi
FINE_GRID = 1e5 * np.pi
HASH_ROWS = 8192
SCAN_ROWS = 65_536
SIEVE_BITS = 20
# The low bits of a key count how many times its row's sampling rate is doubled.
BOOST_BITS = np.uint64(63)
MAX_COPIES_TOGETHER = 32
RARE_LEVEL_SHARE = 0.025  # of the sample, for each rare level
ALL_RARE_LEVELS_SHARE = 0.2


def draw_sample(
    blocks: Partitions[Block], count: int, size: int, seed: int, *, by_position: bool = False
) -> Block:
    """See `Rows.sample`. `by_position` lets the columns' order count, as saved format 1 did."""
    rate = min(size / count, 1.0)
    marks = [np.sum(role, axis=0) for role in zip(*blocks.gather(_mark), strict=True)]
    if by_position:
        marks = [role * [1, 0, 0] for role in marks]
    hasher = _Hasher.suited_to(marks, count, size, seed)
    if rate == 1:
        return hasher.in_order(concatenate(blocks.gather(replace)))

    keyed = blocks.apply(lambda block: (block, hasher.keys(block)))

    def scan(function: Callable[[Block, Keys], Any]) -> list[Any]:
        return keyed.gather(lambda pair: function(*pair))

    cells = np.unique(np.concatenate(scan(partial(_candidate_cells, rate, count))))
    counts, lowest, highest = _add_tallies(len(cells), *np.hstack(scan(partial(_tally, cells))))
    in_one_cluster = (lowest == highest) & (lowest >= 0)
    rates, luck = _rates(cells, rate), _uniform(cells)
    quotas = np.where(
        in_one_cluster & (counts <= MAX_COPIES_TOGETHER),
        counts * (luck < rates),
        np.ceil(counts * rates - luck),
    )
    if not quotas.any():
        return draw_sample(blocks, count, 2 * size + 1, seed, by_position=by_position)
    fill = partial(hasher.fill_quotas, cells[quotas > 0], quotas[quotas > 0])
    offered = concatenate(scan(fill))
    chosen = hasher.in_order(fill(offered, hasher.keys(offered)))
    weights = chosen.weights / _rates(hasher.keys(chosen), rate)
    return replace(chosen, weights=weights / weights.mean())


@dataclass(frozen=True)
class _Hasher:
    """Its arrays run over the columns of x, z, o, linear and absorbed, then y and the weights."""

    offset: int
    multipliers: Integers
    flipped: Mask  # the 0/1 columns that are mostly 1
    boosts: Integers  # doublings of the sampling rate of a 0/1 column's rarer value

    @classmethod
    def suited_to(cls, marks_by_role: list[Floats], count: int, size: int, seed: int) -> _Hasher:
        """Columns are known by their contents, so that their labels and order do not matter."""
        ones, sizes, products = np.vstack([*marks_by_role, [[np.nan, 1e300, 0]] * 2]).T
        rarer = np.minimum(ones, count - ones)
        odd = np.random.default_rng(seed).integers(2**63, size=len(ones) + 1) | 1
        ranks = np.argsort(
            np.lexsort(
                [np.abs(np.nan_to_num(products)), np.nan_to_num(sizes) * np.isnan(rarer), rarer]
            )
        )
        boosts = _boosts(rarer[: sum(map(len, marks_by_role[:3]))] * size / count, size)
        return cls(int(odd[-1]), odd[ranks], ones > count / 2, boosts)

    def keys(self, block: Block, grid: float = COARSE_GRID) -> Keys:
        keys = np.empty(len(block), np.uint64)

        def fill(rows: slice) -> None:
            part = block.take(rows)
            roles = part.x, part.z, part.o, part.linear, part.absorbed
            values: Floats = np.vstack([*(role.T for role in roles), part.y, part.weights])
            for column in np.flatnonzero(self.flipped):
                values[column] = 1 - values[column]
            boost = np.zeros(len(part), np.int64)
            for column in np.flatnonzero(self.boosts):
                np.maximum(boost, self.boosts[column] * (values[column] == 1), out=boost)
            values *= grid
            with np.errstate(invalid="ignore"):  # one of two samples has NaN for y or x
                steps = np.rint(values, out=values).astype(np.int64)
            mixed = mixed_bits(np.einsum("c,cr->r", self.multipliers, steps) + self.offset)
            keys[rows] = (mixed & ~BOOST_BITS) | boost.view(np.uint64)

        map_threads(fill, block_slices(len(block), HASH_ROWS))
        return keys

    def fill_quotas(self, cells: Keys, quotas: Floats, block: Block, keys: Keys) -> Block:
        """Up to its quota of the rows of each cell: those that come first by a finer hash."""
        members, cell = _members(cells, keys)

        def finer(rows: slice) -> Keys:
            part = block.take(members[rows])
            fine = self.keys(part, FINE_GRID)
            return (
                fine if part.cluster is None else mixed_bits(fine + part.cluster.astype(np.uint64))
            )

        fine = np.concatenate([keys[:0], *map_threads(finer, block_slices(len(cell), HASH_ROWS))])
        order = np.argsort((cell << 32) | (fine >> np.uint64(32)).view(np.int64))
        counts = np.bincount(cell, minlength=len(cells))
        taken = np.minimum(counts, quotas).astype(np.int64)
        skipped = np.cumsum(counts - taken) - (counts - taken)
        return block.take(members[order[np.arange(taken.sum()) + np.repeat(skipped, taken)]])

    def in_order(self, block: Block) -> Block:
        # Mixed again, since the keys of the chosen rows are low except for rare levels.
        keys = mixed_bits(self.keys(block) & ~BOOST_BITS)
        order = np.argsort(keys)
        same = np.diff(keys[order]) == 0
        tied = np.append(same, False) | np.append(False, same)
        rows = np.sort(order[tied])
        part = block.take(rows)
        clusters = [] if part.cluster is None else [part.cluster]
        contents = *clusters, *part.o.T, *part.z.T, *part.x.T, part.y, keys[rows]
        order[tied] = rows[np.lexsort(contents)]
        return block.take(order)


def _mark(block: Block) -> list[Floats]:
    """For each column of each role: its number of ones, which is NaN unless it holds only 0 and 1;
    the sum of its sizes; and its product with the outcome, or the first treatment without one."""
    outcome = block.x[:, 0] if np.isnan(block.y[0]) else block.y
    outcome = outcome * block.weights

    def mark(column: Floats) -> tuple[Any, ...]:
        ones = np.count_nonzero(column == 1) if column[0] in (0, 1) else -1
        counted = ones if ones >= 0 and ones == np.count_nonzero(column) else np.nan
        return counted, np.abs(column).sum(), np.einsum("i,i", column, outcome)

    roles = block.x, block.z, block.o, block.linear, block.absorbed
    return [np.reshape([mark(column) for column in role.T], (-1, 3)) for role in roles]


def _boosts(expected: Floats, size: int) -> Integers:
    """`expected` is the number of rows of each level in a sample that favours none."""
    rare = (expected > 0) & (expected < RARE_LEVEL_SHARE * size)
    wanted = max(size * min(RARE_LEVEL_SHARE, ALL_RARE_LEVELS_SHARE / max(int(rare.sum()), 1)), 4)
    boosts = np.zeros(len(expected), np.int64)
    boosts[rare] = np.rint(np.log2(wanted / expected[rare])).clip(0)
    return boosts


def _candidate_cells(rate: float, count: int, block: Block, keys: Keys) -> Keys:
    """The cells that would give a row if all the data were like this partition.

    A cell's share of some partition is at least its share of the whole, so none is missed.
    """
    ordered = np.sort(keys)
    scale = count / len(block) * (1 + 1e-9)

    def keep(edges: tuple[int, int]) -> Keys:
        part = ordered[slice(*edges)]
        starts = np.flatnonzero(np.append(True, part[1:] != part[:-1]))
        cells, counts = part[starts], np.diff(starts, append=len(part))
        return cells[_uniform(cells) < counts * scale * _rates(cells, rate)]

    between_cells = np.unique(np.searchsorted(ordered, ordered[::SCAN_ROWS]))
    return np.concatenate(map_threads(keep, pairwise([*between_cells, len(ordered)])))


def _members(cells: Keys, keys: Keys) -> tuple[Integers, Integers]:
    """The rows that lie in the cells, and the place of each one's cell."""
    # A table of some bits of the cells rules out most rows for less than a look-up costs.
    sieve, index = np.zeros(2**SIEVE_BITS, bool), pd.Index(cells)
    sieve[_middle_bits(cells)] = True
    passed = map_threads(
        lambda part: part.start + np.flatnonzero(sieve[_middle_bits(keys[part])]),
        block_slices(len(keys), SCAN_ROWS),
    )
    rows = np.concatenate(passed)
    cell = index.get_indexer(pd.Index(keys[rows], copy=False))
    return rows[cell >= 0], cell[cell >= 0]


def _middle_bits(keys: Keys) -> Integers:
    return (keys.view(np.int64) >> 8) & (2**SIEVE_BITS - 1)


def _tally(cells: Keys, block: Block, keys: Keys) -> Integers:
    """A column for each cell that occurs here: its place, then what `_add_tallies` gives."""
    inside, cell = _members(cells, keys)
    cluster = np.broadcast_to(-1, len(cell)) if block.cluster is None else block.cluster[inside]
    tally = _add_tallies(len(cells), cell, np.broadcast_to(1, len(cell)), cluster, cluster)
    present = np.flatnonzero(tally[0])
    return np.vstack([present, tally[:, present]])


def _add_tallies(
    cells: int, cell: Integers, counts: Integers, lowest: Integers, highest: Integers
) -> Integers:
    """Each cell's number of rows, and its lowest and highest cluster (-1 without clusters)."""
    tally = np.repeat([[0], [2**62], [-1]], cells, axis=1)
    np.add.at(tally[0], cell, counts)
    np.minimum.at(tally[1], cell, lowest)
    np.maximum.at(tally[2], cell, highest)
    return tally


def _rates(keys: Keys, rate: float) -> Floats:
    by_boost = np.minimum(rate * 2.0 ** np.arange(int(BOOST_BITS) + 1), 1.0)
    return by_boost[(keys & BOOST_BITS).view(np.int64)]


def _uniform(keys: Keys) -> Floats:
    return (keys >> np.uint64(11)).view(np.int64) / 2.0**53


def mixed_bits(values: Keys | Integers) -> Keys:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    keys = values.view(np.uint64)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
