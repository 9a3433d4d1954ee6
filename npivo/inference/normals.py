"""Standard normals by the million, for the largest of many errors, at little more than a copy.

A maximum turns on the tails, so only those are drawn afresh. The rest come from one shuffled table.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import special

_TAIL_CHANCE = 0.004  # beyond 2.9 on either side
_TABLED = 2**15


@cache
def _table() -> NDArray[np.float32]:
    levels = (np.random.default_rng(0).permutation(_TABLED) + 0.5) / _TABLED
    return special.ndtri(_TAIL_CHANCE / 2 + (1 - _TAIL_CHANCE) * levels).astype(np.float32)


def many_normals(generator: np.random.Generator, points: int, draws: int) -> NDArray[np.float32]:
    """(points, draws). Each point reads the table from a random place."""
    windows = sliding_window_view(np.resize(_table(), _TABLED + draws), draws)
    normals = windows[generator.integers(_TABLED, size=points)]
    # With a Poisson count, each entry is hit independently and with the tails' chance.
    count = generator.poisson(-normals.size * math.log1p(-_TAIL_CHANCE))
    levels = generator.uniform(-_TAIL_CHANCE / 2, _TAIL_CHANCE / 2, count)
    tails = np.copysign(special.ndtri(np.abs(levels)), levels)
    normals.put(generator.integers(normals.size, size=count), tails)
    return normals
