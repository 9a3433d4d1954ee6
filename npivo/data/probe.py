"""A few of the rows, for the checks that would cost too much on all of them."""

from __future__ import annotations

import math

import numpy as np

from npivo.arrays import Floats
from npivo.rows.block import Block
from npivo.schema import Variable

MIN_PROBE_ROWS, MAX_PROBE_ROWS = 2000, 10_000
PROBE_CELLS = 500_000


def probe_of(block: Block, count: int) -> Block:
    """This block's share of the probe of a sample of `count` rows.

    They are drawn at random, since evenly spaced rows of a panel may all be of one period.
    """
    columns = sum(part.shape[1] for part in (block.x, block.z, block.o, block.linear))
    wanted = min(max(PROBE_CELLS // columns, MIN_PROBE_ROWS), MAX_PROBE_ROWS)
    size = min(math.ceil(len(block) * wanted / count), len(block))
    return block.take(np.random.default_rng(0).choice(len(block), size, replace=False))


def columns_of(probe: Block, variable: Variable) -> Floats:
    """(rows, width), as encoded."""
    if variable.role == "y":
        return probe.y[:, None]
    return np.asarray(getattr(probe, variable.role)[:, variable.columns], float)


def values_of(probe: Block, variable: Variable) -> Floats:
    """One number a row: the encoded value, or the place of the row's level."""
    columns = columns_of(probe, variable)
    return columns[:, 0] if variable.width == 1 else columns @ np.arange(float(variable.width))
