"""Random halves of the rows that are independent of each other, the same in memory and in Dask."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.constants import RUN_LENGTH_IN_LAGS
from npivo.data.build import Encoded
from npivo.data.dataset import Dataset
from npivo.data.limits import MIN_ROWS
from npivo.errors import NpivoError
from npivo.published.draws import RowDraws, cells_of, hashed
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.partitions import Lazy, lazy_series
from npivo.rows.sampling import Keys
from npivo.spelling import Spelling

Halving = Callable[[Block, int], Integers]  # 0 or 1 for each row of the partition of this number

# The median of n uniform draws is further than this over root n from 1/2 once in 1e13 times.
_MEDIAN_REACH = 4.0


def with_halves(rows: Rows, seed: int) -> Rows:
    """The rows, with their half as their `group`."""
    return rows.mapped(partial(_marked, _halving(rows, seed)))


def stages(dataset: Dataset, seed: int) -> Any:
    """1 or 2 for each row, with the data's index; lazy for Dask."""
    stages_of = partial(_stages, _halving(dataset.rows(), seed))
    series = dataset.partitions.numbered(stages_of)
    if isinstance(series, Lazy):
        return lazy_series(series, "stage").astype(np.int64)
    return series.gather(lambda each: each)[0]


def _halving(rows: Rows, seed: int) -> Halving:
    """Clusters stay whole, and a time series is cut into long runs."""
    if lags := rows.dependence.maxlags:
        run = min(RUN_LENGTH_IN_LAGS * lags, rows.count // 2)
        sizes = np.diff(np.arange(0, rows.count, run), append=rows.count)
        halves = _even_halves(sizes, np.random.default_rng(seed).permutation(len(sizes)))
        starts = np.cumsum([0, *rows.counts])
        return partial(_by_run, halves, run, starts)
    if rows.dependence.clusters:
        return partial(_by_cluster, _even_halves(*_shuffled_clusters(rows, seed)))
    draws = RowDraws.of(rows, seed)
    return partial(_by_draw, draws, _median(draws, rows))


def _shuffled_clusters(rows: Rows, seed: int) -> tuple[Integers, Integers]:
    """The clusters' sizes, and a random order of them.

    A cluster is known by its rows. Its label only tells it from clusters that look the same.
    """
    contents = np.zeros(rows.dependence.clusters, np.uint64)
    sizes = np.zeros(len(contents), np.int64)
    for clusters, cells, counts in rows.filled.gather(_cluster_contents):
        contents[clusters] += cells
        sizes[clusters] += counts
    ranks = pd.Series(contents).groupby(contents).cumcount().to_numpy().astype(np.int64)
    return sizes, np.argsort(hashed(contents, ranks, seed))


def _cluster_contents(block: Block) -> tuple[Integers, Keys, Integers]:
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
            "in one half; ",
            Spelling("Kernel2SLS", "kernel_2sls()"),
            " needs more clusters, or more even ones.",
        )
    return half


def _median(draws: RowDraws, rows: Rows) -> float:
    """Exact, in one pass that returns only the draws near 1/2."""
    reach = _MEDIAN_REACH / np.sqrt(rows.count)
    parts = rows.filled.numbered(partial(_near_the_middle, draws, reach))
    below, near = zip(*parts.gather(lambda each: each), strict=True)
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
