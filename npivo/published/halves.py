"""Random halves of the rows that are independent of each other, the same in memory and in Dask."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.data.build import Encoded
from npivo.data.dask_rows import DaskRows, lazy_series
from npivo.data.dataset import Dataset
from npivo.data.limits import MIN_ROWS
from npivo.data.memory import MemoryRows
from npivo.data.partitions import Lazy
from npivo.data.rows import Block, Rows
from npivo.data.sampling import Keys
from npivo.errors import NpivoError
from npivo.published.draws import RowDraws, cells_of, hashed

Item = TypeVar("Item")
Result = TypeVar("Result")
Halving = Callable[[Block, int], Integers]  # 0 or 1 for each row of the partition of this number

_RUN_LENGTH_IN_LAGS = 20
# The median of n uniform draws is further than this over root n from 1/2 once in 1e13 times.
_MEDIAN_REACH = 4.0


def with_halves(rows: Rows, seed: int) -> Rows:
    """The rows, with their half as their `group`."""
    return mapped(rows, partial(_marked, _halving(rows, seed)))


def stages(dataset: Dataset, seed: int) -> Any:
    """1 or 2 for each row, with the data's index; lazy for Dask."""
    stages_of = partial(_stages, _halving(dataset.rows(), seed))
    if isinstance(dataset.partitions, Lazy):
        series = _numbered(dataset.partitions, len(dataset.counts), stages_of)
        return lazy_series(series, "stage").astype(np.int64)
    return dataset.partitions.gather(lambda encoded: stages_of(encoded, 0))[0]


def mapped(rows: Rows, change: Callable[[Block, int], Block]) -> Rows:
    """The rows after a change of each partition, which is also given its number."""
    if isinstance(rows, DaskRows):
        blocks = _numbered(rows.blocks, len(rows.counts), change)
        return DaskRows(blocks, rows.counts, rows.dependence, rows.progress)
    assert isinstance(rows, MemoryRows)
    return MemoryRows(change(rows.block, 0), rows.dependence, rows.progress)


def _halving(rows: Rows, seed: int) -> Halving:
    """Clusters stay whole, and a time series is cut into long runs."""
    if lags := rows.dependence.maxlags:
        run = min(_RUN_LENGTH_IN_LAGS * lags, rows.count // 2)
        sizes = np.diff(np.arange(0, rows.count, run), append=rows.count)
        halves = _even_halves(sizes, np.random.default_rng(seed).permutation(len(sizes)))
        starts = np.cumsum([0, *rows.counts]) if isinstance(rows, DaskRows) else np.zeros(1, int)
        return partial(_by_run, halves, run, starts)
    if rows.dependence.clusters:
        return partial(_by_cluster, _even_halves(*_shuffled_clusters(rows, seed)))
    draws = RowDraws.of(rows, seed)
    return partial(_by_draw, draws, _median(draws, rows))


def cluster_folds(rows: Rows, count: int) -> Integers:
    """For each cluster, one of `count` folds."""
    return np.argsort(_shuffled_clusters(rows, 0)[1]) % count


def _shuffled_clusters(rows: Rows, seed: int) -> tuple[Integers, Integers]:
    """The clusters' sizes, and a random order of them.

    A cluster is known by its rows. Its label only tells it from clusters that look the same.
    """
    contents = np.zeros(rows.dependence.clusters, np.uint64)
    sizes = np.zeros(len(contents), np.int64)
    for clusters, cells, counts in _gather(rows, _cluster_contents):
        contents[clusters] += cells
        sizes[clusters] += counts
    ranks = pd.Series(contents).groupby(contents).cumcount().to_numpy().astype(np.int64)
    return sizes, np.argsort(hashed(contents, ranks, seed))


def _cluster_contents(block: Block, partition: int) -> tuple[Integers, Keys, Integers]:
    assert block.cluster is not None
    places, clusters = pd.factorize(block.cluster)
    cells = np.zeros(len(clusters), np.uint64)
    np.add.at(cells, places, cells_of(block))
    return clusters, cells, np.bincount(places)


def _even_halves(sizes: Integers, shuffled: Integers) -> Integers:
    count, half = int(sizes.sum()), np.empty(len(sizes), np.int64)
    half[shuffled] = np.cumsum(sizes[shuffled]) - sizes[shuffled] / 2 > count / 2
    if (fewest := min(sizes @ half, sizes @ (1 - half))) < MIN_ROWS // 2:
        raise NpivoError(
            f"Splitting the rows by whole clusters or runs leaves only {fewest} of {count:,} "
            "in one half; Kernel2SLS needs more clusters, or more even ones."
        )
    return half


def _median(draws: RowDraws, rows: Rows) -> float:
    """Exact, in one pass that returns only the draws near 1/2."""
    reach = _MEDIAN_REACH / np.sqrt(rows.count)
    below, near = zip(*_gather(rows, partial(_near_the_middle, draws, reach)), strict=True)
    return float(np.sort(np.concatenate(near))[(rows.count - 1) // 2 - sum(below)])


def _near_the_middle(
    draws: RowDraws, reach: float, block: Block, partition: int
) -> tuple[int, Floats]:
    values = draws(block, partition)
    is_below = values < 0.5 - reach
    return int(is_below.sum()), values[~is_below & (values < 0.5 + reach)]


def _by_run(halves: Integers, run: int, starts: Integers, block: Block, partition: int) -> Integers:
    return halves[(starts[partition] + np.arange(len(block))) // run]


def _by_cluster(halves: Integers, block: Block, partition: int) -> Integers:
    return halves[block.cluster]


def _by_draw(draws: RowDraws, median: float, block: Block, partition: int) -> Integers:
    return (draws(block, partition) > median).astype(np.int64)


def _marked(halving: Halving, block: Block, partition: int) -> Block:
    return replace(block, group=halving(block, partition))


def _stages(halving: Halving, encoded: Encoded, partition: int) -> pd.Series:
    assert isinstance(encoded.index, pd.Index)
    return pd.Series(halving(encoded.block, partition) + 1, encoded.index, name="stage")


def _gather(rows: Rows, function: Callable[[Block, int], Result]) -> list[Result]:
    if isinstance(rows, DaskRows):
        return _numbered(rows.blocks, len(rows.counts), function).gather(lambda result: result)
    assert isinstance(rows, MemoryRows)
    return [function(rows.block, 0)]


def _numbered(
    items: Lazy[Item], count: int, function: Callable[[Item, int], Result]
) -> Lazy[Result]:
    import dask.dataframe as dd

    numbers = dd.from_pandas(pd.Series(range(count)), chunksize=1)
    step = partial(_with_number, function), (numbers,)
    return Lazy(items.frame, items.names, (*items.steps, step))


def _with_number(function: Callable[[Item, int], Result], item: Item, number: pd.Series) -> Result:
    return function(item, int(number.iloc[0]))
