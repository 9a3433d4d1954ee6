"""Bring together the rows of each cluster, which may lie in any of a Dask frame's partitions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Integers, spread_evenly
from npivo.rows.block import Block
from npivo.rows.dependence import Dependence
from npivo.rows.partitions import Lazy, task


def tasks_by_cluster(
    blocks: Lazy[Block],
    like: Block,
    dependence: Dependence,
    sizes: Integers,
    function: Callable[[Block], Any],
) -> list[Any]:
    """The function on new partitions of even size, whose clusters follow each other in order.

    `like` holds a few of the rows, and `sizes` counts each cluster's.
    """
    import dask.dataframe as dd

    partitions = len(blocks) - len(blocks.empty)
    pack = partial(_pack, dependence, sizes, partitions)
    frame = dd.from_delayed(blocks.apply(pack).tasks(), meta=pack(like).iloc[:0], verify_meta=False)
    moved = frame.set_index("destination", divisions=[*range(partitions), partitions - 1])
    return list(map(task(partial(_on_unpacked, function, like)), moved.to_delayed()))


def _pack(dependence: Dependence, sizes: Integers, partitions: int, block: Block) -> pd.DataFrame:
    """The block as a frame, with the partition in which each row's cluster lies when sorted.

    A cluster too large for one partition is spread over neighbours, as evenly as its rows allow.
    """
    codes = dependence.codes(block)
    ends, size = np.cumsum(sizes)[codes], sizes[codes]
    place = ends - 1 - (spread_evenly(np.arange(len(block))) * size).astype(np.int64)
    parts = [part for part in vars(block).values() if part is not None]
    frame = pd.DataFrame(np.column_stack(parts)).rename(columns=str)
    return frame.assign(destination=place * partitions // sizes.sum())


def _on_unpacked(function: Callable[[Block], Any], like: Block, frame: pd.DataFrame) -> Any:
    if not len(frame):
        return None
    values = frame.to_numpy()
    # Rows arrive in any order; sorting them by their bits fixes the order of the additions.
    values = values[np.argsort(values.view(np.uint64).sum(axis=1))]
    parts, start = {}, 0
    for name, part in vars(like).items():
        if part is not None:
            width = part[0].size
            columns = values[:, start : start + width].astype(part.dtype, order="C")
            parts[name], start = columns.reshape(len(values), *part.shape[1:]), start + width
    return function(Block(**parts))
