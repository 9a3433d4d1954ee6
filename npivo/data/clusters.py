"""Clusters in one or several ways, and how evenly an estimate's weight is spread over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.constants import MOST_CLUSTER_FOLDS, SAMPLE_ROWS
from npivo.data.build import Encoded
from npivo.data.labelling import with_clusters
from npivo.data.limits import MAX_WAYS, MIN_ROWS
from npivo.data.table import is_dask, is_frame, named_columns
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.rows.dependence import Dependence
from npivo.rows.fold import Rows
from npivo.rows.partitions import Partitions

FEW_CLUSTERS = 30
LONG_LAGS_SHARE = 0.1
FEW_PARTS_COST = "With so few independent parts, standard errors tend to be too small."


def each_way(groups: Any) -> list[Any]:
    """The name or the values of each thing that `cov_kwds["groups"]` clusters by."""
    if isinstance(groups, pd.MultiIndex):
        ways = [groups.get_level_values(level) for level in range(groups.nlevels)]
    elif is_dask(groups) and groups.ndim == 2:
        ways = [groups[name] for name in groups.columns]
    elif is_frame(groups) or (isinstance(groups, np.ndarray) and groups.ndim == 2):
        ways = list(named_columns(groups, "groups", "group").values())
    else:
        several = isinstance(groups, list | tuple) and len(groups) < MIN_ROWS
        ways = list(groups) if several else [groups]
    if not 1 <= len(ways) <= MAX_WAYS:
        raise NpivoError(f"groups has {len(ways)} columns; it must have from 1 to {MAX_WAYS}.")
    return ways


def clustered(
    partitions: Partitions[Encoded], names: Sequence[str]
) -> tuple[Dependence, Partitions[Encoded]] | None:
    """The rows with the codes of their clusters; None if some row has none."""
    found = []
    for name in names:
        if (labelled := with_clusters(partitions, name)) is None:
            return None
        found.append(clustering(name.lstrip("\0"), labelled[0]))
        partitions = labelled[1] if len(names) == 1 else labelled[1].apply(_with_way)
        if len(found) > 1:
            partitions, counts = _with_crossings(partitions, found[-2].ways or (found[0].clusters,))
            found[-1] = replace(found[-1], ways=counts)
    if len(names) == 1:
        return found[0], partitions
    fewest = min(range(len(found)), key=lambda at: (found[at].clusters, names[at]))
    uneven = max((each.lopsided for each in found if each.lopsided), default=None)
    dependence = replace(found[fewest], ways=found[-1].ways, lopsided=uneven)
    return dependence, partitions.apply(partial(_led_by, 2**fewest - 1))


def _with_way(encoded: Encoded) -> Encoded:
    block = encoded.block
    parts = [each for each in (block.ways, block.cluster) if each is not None]
    return replace(encoded, block=replace(block, ways=np.column_stack(parts)))


def _with_crossings(
    partitions: Partitions[Encoded], counts: tuple[int, ...]
) -> tuple[Partitions[Encoded], tuple[int, ...]]:
    """Cross the last way with each column before it, and count every column's clusters."""
    seen = partitions.gather(lambda each: list(map(np.unique, _pairs(each.block, counts))))
    pairs = [np.unique(np.concatenate(each)) for each in zip(*seen, strict=True)]
    own = int(pairs[0][-1]) // counts[0] + 1
    return partitions.apply(partial(_number_pairs, counts, pairs)), (*counts, own, *map(len, pairs))


def _pairs(block: Block, counts: tuple[int, ...]) -> Integers:
    assert block.ways is not None
    return (block.ways[:, -1:] * counts + block.ways[:, :-1]).T


def _number_pairs(counts: tuple[int, ...], pairs: list[Integers], encoded: Encoded) -> Encoded:
    block = encoded.block
    assert block.ways is not None
    codes = map(np.searchsorted, pairs, _pairs(block, counts))
    return replace(encoded, block=replace(block, ways=np.column_stack([block.ways, *codes])))


def _led_by(way: int, encoded: Encoded) -> Encoded:
    block = encoded.block
    assert block.ways is not None
    return replace(encoded, block=replace(block, cluster=block.ways[:, way].copy()))


def clustering(name: str, shares: Floats) -> Dependence:
    """One way of clustering, from each cluster's share of the weight."""
    squares, cubes = float(np.sum(shares**2)), float(np.sum(shares**3))
    if squares > 1 - 1e-6:
        raise NpivoError(f"{name!r} puts all rows in one cluster; clustered errors need many.")
    lopsided = 1 / squares < min(len(shares) / 2, FEW_CLUSTERS)
    return Dependence("cluster", len(shares), lopsided=(squares, cubes) if lopsided else None)


def renumbered(block: Block) -> tuple[Block, Dependence]:
    """A sample of clustered rows, as rows of their own."""

    def codes(labels: Integers) -> Integers:
        return np.unique(labels, return_inverse=True)[1]

    assert block.cluster is not None
    cluster = codes(block.cluster)
    dependence = clustering("groups", np.bincount(cluster, block.weights) / block.weights.sum())
    if block.ways is None:
        return replace(block, cluster=cluster), dependence
    ways = np.column_stack([codes(each) for each in block.ways.T])
    counts = tuple((ways.max(axis=0) + 1).tolist())
    return replace(block, cluster=cluster, ways=ways), replace(dependence, ways=counts)


def why_few_parts(dependence: Dependence, count: int) -> str | None:
    clusters, lags = dependence.clusters, dependence.maxlags
    if dependence.lopsided:
        worth = 1 / dependence.lopsided[0]
        return f"The {clusters:,} clusters are so uneven that they are worth {worth:.1f} even ones"
    if 0 < clusters < FEW_CLUSTERS:
        return f"There are only {clusters} clusters"
    if lags > count * LONG_LAGS_SHARE:
        return f"maxlags={lags:,} spans {lags / count:.0%} of the rows"
    return None


def concentration(
    rows: Rows, influence: Callable[[Block], Floats]
) -> tuple[Floats, Floats, Floats]:
    """For estimates that are sums of each row's influence times its error, the clusters' shares of
    the variance that independent errors would give: the sums of their squares and of their cubes,
    in the way of clustering that is the least even, and last the influence's mean square."""
    sample = Rows.of(rows.sample(SAMPLE_ROWS))
    counts = rows.dependence.counts
    folds, ways = min(max(counts), MOST_CLUSTER_FOLDS), len(counts)
    sums = sample.sums_by_level(
        lambda block: block.clusterings % folds + folds * np.arange(ways),
        folds * ways,
        lambda block: influence(block) ** 2,
    ).reshape(ways, folds, -1)
    totals = sums[0].sum(axis=0)
    shares = sums / totals.clip(1e-300)
    squares, cubes = ((shares**power).sum(axis=1) for power in (2, 3))
    worst = squares.argmax(axis=0), np.arange(len(totals))
    return squares[worst], cubes[worst], totals / sample.count
