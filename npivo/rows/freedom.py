"""How far fixed effects shrink the residuals, and with them the errors."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers, Mask, spread_evenly
from npivo.constants import RANDOM_SHOCKS
from npivo.rows.block import Block
from npivo.rows.fold import Columns, Rows
from npivo.rows.levels import LevelEffects
from npivo.rows.sums import Summer
from npivo.schema import Schema


def absorbed_freedom(schema: Schema, rows: Rows) -> int:
    """Beyond the constant, by the rule of fixest (Berge 2018). A factor whose levels each lie in
    one cluster costs nothing, since the clusters' sums already allow for it."""
    return _freedom(schema, *_nesting(schema, rows)) if schema.absorbed else 0


def shrinking_between_clusters(schema: Schema, rows: Rows, influence: Columns) -> float:
    """By how much that rule still leaves a clustered variance too small.

    Effects that cut across clusters, or that few clusters share, take more of a cluster's common
    shock than of a row's own. Random shocks, as large as the rows' own, measure how much.
    """
    if not schema.absorbed:
        return 1.0
    levels, nested = _nesting(schema, rows)
    heights = [not each.sloped for each in schema.absorbed]
    # Effects within the clusters leave no common shock, in the estimate or in its error.
    ways = np.flatnonzero(~nested[heights].any(axis=0)).tolist()
    if not ways:
        return 1.0
    summer, counts = Summer(schema, rows), rows.dependence.counts
    true, seen = np.zeros((2, 1))
    for way in ways:
        effects = summer.products(partial(_shocks, way))[1]
        probed = partial(_probed, influence, way, effects)
        sums = rows.sums_by_level(partial(_way, way), counts[way], probed)
        sums = sums.reshape(len(sums), -1, RANDOM_SHOCKS + 2)
        independent = sums[..., 0].sum(axis=0)
        true = true + np.sum(sums[..., 1] ** 2, axis=0)
        seen = seen + np.sum(sums[..., 2:] ** 2, axis=(0, 2)) / RANDOM_SHOCKS
    seen *= rows.dependence.small_sample_factor(rows.count, _freedom(schema, levels, nested))
    return float(np.max((true + independent) / (seen + independent + 1e-300), initial=1.0))


def _freedom(schema: Schema, levels: Integers, nested: Mask) -> int:
    sloped = [each.sloped for each in schema.absorbed]
    return int(np.where(sloped, levels, (levels - 1) * ~nested.any(axis=1)).sum())


def _nesting(schema: Schema, rows: Rows) -> tuple[Integers, Mask]:
    """Each factor's levels that occur; and (factors, ways), whether each lies in one cluster."""
    edges = np.cumsum([0, *(len(each.levels) for each in schema.absorbed)])
    marks = _marks if rows.dependence.clusters else _ones
    sums = rows.sums_by_level(partial(_places, edges[:-1]), edges[-1], marks)
    levels, nested = [], []
    for own in np.split(sums, edges[1:-1]):
        weights, moments = np.split(own[own[:, 0] > 0], [1], axis=1)
        means, squares = np.split(moments / weights, 2, axis=1)
        levels.append(len(weights))
        nested.append(np.all(squares - means**2 < 1e-11, axis=0))
    return np.array(levels), np.array(nested)


def _places(starts: Integers, block: Block) -> Integers:
    return block.absorbed + starts


def _way(way: int, block: Block) -> Integers:
    return block.clusterings[:, way]


def _ones(block: Block) -> Floats:
    return np.ones((len(block), 1))


def _marks(block: Block) -> Floats:
    marks = spread_evenly(block.clusterings)
    return np.hstack([_ones(block), marks, marks**2])


def _shocks(way: int, block: Block) -> Floats:
    return random_signs(pd.util.hash_array(_way(way, block)), RANDOM_SHOCKS)


def random_signs(hashes: np.ndarray, count: int) -> Floats:
    """(rows, count), from each row's 64 bits."""
    return np.asarray(
        2.0 * (hashes[:, None] >> np.arange(count, dtype=np.uint64) & np.uint64(1)) - 1
    )


def _probed(influence: Columns, way: int, effects: LevelEffects, block: Block) -> Floats:
    """For each estimate: its weighted square, itself, and itself times each shock's residual."""
    values = influence(block)[:, :, None]
    shocks = np.hstack([_ones(block), effects.remove(block, _shocks(way, block))])[:, None]
    squares = values**2 * block.weights[:, None, None]
    return np.dstack([squares, values * shocks]).reshape(len(block), -1)
