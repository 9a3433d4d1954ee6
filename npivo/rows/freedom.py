"""The degrees of freedom that fixed effects cost, by the rule of fixest (Berge 2018)."""

from __future__ import annotations

from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block, Rows
from npivo.data.schema import Schema
from npivo.rows.sums import sums_by_level

_GOLDEN_SECTION = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1)


def absorbed_freedom(schema: Schema, rows: Rows) -> int:
    """Beyond the constant. A factor whose levels each lie in one cluster costs nothing, since the
    clusters' sums already allow for it."""
    if not schema.absorbed:
        return 0
    edges = np.cumsum([0, *(len(each.levels) for each in schema.absorbed)])
    marks = _marks if rows.dependence.clusters else _ones
    sums = sums_by_level(rows, partial(_places, edges[:-1]), edges[-1], marks)
    freedom = 0
    for factor, own in zip(schema.absorbed, np.split(sums, edges[1:-1]), strict=True):
        weights, moments = np.split(own[own[:, 0] > 0], [1], axis=1)
        means, squares = np.split(moments / weights, 2, axis=1)
        nested = np.all(squares - means**2 < 1e-11, axis=0).any()
        freedom += len(weights) if factor.sloped else (len(weights) - 1) * (not nested)
    return int(freedom)


def _places(starts: Integers, block: Block) -> Integers:
    return block.absorbed + starts


def _ones(block: Block) -> Floats:
    return np.ones((len(block), 1))


def _marks(block: Block) -> Floats:
    marks = block.clusterings * _GOLDEN_SECTION % 1
    return np.hstack([_ones(block), marks, marks**2])
