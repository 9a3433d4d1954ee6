"""The one way to the data: a fold over blocks of rows, in memory or in a Dask frame."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np

from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import block_runs, single_threaded_blas, stream_threads
from npivo.rows.block import Block, concatenate
from npivo.rows.dependence import INDEPENDENT, Dependence
from npivo.rows.levels import LevelSums
from npivo.rows.moments import ScoreMoments, Stretch
from npivo.rows.partitions import Lazy, Local, Partitions, joined
from npivo.rows.progress import Show, progress_of_pass
from npivo.rows.sampling import draw_sample
from npivo.rows.shuffle import tasks_by_cluster

Piece = TypeVar("Piece")
Columns = Callable[[Block], Floats]

# Up to this many numbers, a partition returns a sum for each cluster, and no row has to move.
MAX_CLUSTER_SUMS = 2_000_000
_FIRST_ROWS = slice(15)  # enough to find roughly where the scores lie
_KEPT = 8


class _Memo:
    """The latest samples and orders of some rows, which a summary asks for often."""

    def __init__(self) -> None:
        self._kept: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Memo, ()

    def of(self, key: Any, compute: Callable[[], Any]) -> Any:
        kept = self._kept
        value = kept[key] if key in kept else compute()
        others = [item for item in self._kept.items() if item[0] != key]
        self._kept = dict([*others[-_KEPT:], (key, value)])
        return value


@dataclass(frozen=True, eq=False)
class Rows:
    """A sample. Results never depend on the number of threads.

    The functions passed in must be picklable, and safe to run on several blocks at once.
    """

    blocks: Partitions[Block]
    counts: tuple[int, ...]  # by partition
    dependence: Dependence = INDEPENDENT
    progress: bool | None = False
    _memo: _Memo = field(default_factory=_Memo)

    @classmethod
    def of(cls, block: Block, dependence: Dependence = INDEPENDENT) -> Self:
        return cls(Local(block), (len(block),), dependence)

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.blocks, Local)

    @property
    def block(self) -> Block:
        """Of rows in memory."""
        assert isinstance(self.blocks, Local)
        return self.blocks.item

    @property
    def filled(self) -> Partitions[Block]:
        """The partitions that have rows."""
        if not isinstance(self.blocks, Lazy):
            return self.blocks
        empty = frozenset(number for number, count in enumerate(self.counts) if not count)
        return replace(self.blocks, empty=empty)

    def under(self, dependence: Dependence) -> Self:
        """The same rows and clusters."""
        return replace(self, dependence=dependence)

    def mapped(self, change: Callable[[Block, int], Block]) -> Rows:
        """The rows after a change of each partition, which is also given its number."""
        return Rows(self.blocks.numbered(change), self.counts, self.dependence, self.progress)

    def where(self, keep: Callable[[Block], Mask]) -> Rows:
        """Some of the rows, with the weights that they have here."""
        blocks = self.blocks.apply(lambda block: block.take(keep(block)))
        return Rows(blocks, tuple(blocks.gather(len)), self.dependence, self.progress)

    def fold(
        self,
        of_block: Callable[[Block], Piece],
        join: Callable[[Piece, Piece], Piece],
        order: Integers | None = None,
    ) -> Piece:
        """Join the blocks' pieces from left to right. Rows in memory may be read in an `order`."""
        of_partition, filled = partial(_fold_partition, of_block, join), self.filled
        with progress_of_pass(self.progress, self.count) as show:
            if isinstance(filled, Lazy):
                return joined(filled.apply(of_partition).tasks(), join, show)  # type: ignore[no-any-return]
            return of_partition(self.block, order, show)

    def sum(self, summand: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up each of the summand's values over all blocks. The summand applies the weights."""
        return self.fold(summand, add_sums)

    def sums_by_level(
        self, codes: Callable[[Block], Integers], levels: int, columns: Columns
    ) -> Floats:
        """The columns' weighted sums in each level. A row may have several codes."""
        return self.fold(partial(_by_level, codes, levels, columns), LevelSums.__add__).total()

    def score_moments(self, scores: Columns) -> tuple[Floats, Floats]:
        """The sum of the rows' scores (k,), and its covariance (k, k) under `dependence`.

        `scores` gives (rows, k) values without weights; these are applied here. The covariance is
        that of the scores less their weighted mean. It has the `centring_factor`, but no
        correction for fitted parameters, which only the caller knows.
        """
        if self.dependence.ways:
            return self._in_several_ways(scores)
        with single_threaded_blas():
            moments = ScoreMoments.starting_at(self._first_rows(), scores, self.dependence)
            if self.dependence.clusters and isinstance(filled := self.filled, Lazy):
                return moments.finish(self._across_partitions(filled, moments))
            order = None
            if self.dependence.clusters:
                sort = partial(_cluster_order, self.dependence, self.block)
                order = self._memo.of(("order", self.dependence.way), sort)
            return moments.finish(self.fold(moments.of_block, moments.join, order))

    def sample(self, size: int, seed: int = 0) -> Block:
        """About `size` rows, or all where there are no more, in an order set by their contents.

        The choice depends on neither the rows' order, their partitions nor their units. Rare levels
        are oversampled and their weights reduced to match; the weights have mean 1. Copies of
        a row are adjacent; those within one cluster are taken or left together.
        """
        sample: Block = self._memo.of(
            (size, seed), partial(draw_sample, self.filled, self.count, size, seed)
        )
        return sample

    def _first_rows(self) -> Block:
        first = self.filled.apply(lambda block: concatenate([block.take(_FIRST_ROWS)]))
        if isinstance(first, Lazy):
            return self._memo.of("first rows", lambda: first.tasks()[0].compute())  # type: ignore[no-any-return]
        return first.gather(lambda block: block)[0]

    def _across_partitions(self, blocks: Lazy[Block], moments: ScoreMoments) -> Stretch:
        dependence, count = self.dependence, self.dependence.clusters
        if count * (len(moments.shift) + 1) <= MAX_CLUSTER_SUMS:
            sums = self.sums_by_level(dependence.codes, count, moments.shifted)
            return Stretch(sums.sum(axis=0), sums.T @ sums, sums[:1], sums[-1:])
        tally = partial(
            self.sums_by_level, dependence.codes, count, lambda b: 1 / b.weights[:, None]
        )
        sizes = np.rint(self._memo.of(("sizes", dependence.way), tally)[:, 0]).astype(np.int64)
        stretch = partial(_sorted_stretch, moments)
        tasks = tasks_by_cluster(blocks, self._first_rows(), dependence, sizes, stretch)
        with progress_of_pass(self.progress, self.count) as show:
            return joined(tasks, moments.join, show)  # type: ignore[no-any-return]

    def _in_several_ways(self, scores: Columns) -> tuple[Floats, Floats]:
        """Each way counts, less the pairs that two share (Cameron, Gelbach and Miller 2011).

        That difference can be far too small, which the guard prevents (MacKinnon, Nielsen and Webb
        2024). A variance that is not positive always gets the guard.
        """
        dependence, signed, largest = self.dependence, [], []
        for way, count in enumerate(dependence.ways):
            one = Dependence("cluster", count, way=way)
            total, covariance = self.under(one).score_moments(scores)
            covariance *= dependence.centring_factor / one.centring_factor
            crossed = (way + 1).bit_count()
            signed.append(covariance if crossed % 2 else -covariance)
            largest += [np.diagonal(covariance)] * (crossed == 1)
        covariance = np.sum(signed, axis=0)
        own = np.diagonal(covariance)
        guarded = (own <= 0) | dependence.guarded
        np.fill_diagonal(covariance, np.where(guarded, np.max([own, *largest], axis=0), own))
        return total, covariance


def add_sums(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def by_row(block: Block, function: Columns) -> Floats:
    """The function's values at all of a block's rows, computed a few at a time."""
    return np.concatenate(_fold_partition(lambda part: [function(part)], list.__iadd__, block))


def _fold_partition(
    of_block: Callable[[Block], Piece],
    join: Callable[[Piece, Piece], Piece],
    block: Block,
    order: Integers | None = None,
    show: Show | None = None,
) -> Piece:
    """On all cores, with the joins bracketed by the number of rows alone."""
    runs = block_runs(len(block))

    def of_run(run: list[slice]) -> Piece:
        blocks = (block.take(rows if order is None else order[rows]) for rows in run)
        return reduce(join, map(of_block, blocks))

    with closing(stream_threads(of_run, runs)) as pieces:
        whole = next(pieces)
        for run, piece in zip(runs[1:], pieces, strict=True):
            whole = join(whole, piece)
            if show:
                show(run[-1].stop / len(block))
    return whole


def _by_level(
    codes: Callable[[Block], Integers], levels: int, columns: Columns, block: Block
) -> LevelSums:
    places = codes(block).reshape(len(block), -1)
    weights = block.weights[:, None].repeat(places.shape[1], axis=1)
    return LevelSums(levels, [(places, weights, np.ascontiguousarray(columns(block)))])


def _cluster_order(dependence: Dependence, block: Block) -> Integers | None:
    codes = dependence.codes(block)
    if (codes[1:] >= codes[:-1]).all():
        return None
    # Sorting distinct numbers is stable, and several times faster than a stable argsort.
    return np.sort(codes * len(codes) + np.arange(len(codes))) % len(codes)


def _sorted_stretch(moments: ScoreMoments, block: Block) -> Stretch:
    order = _cluster_order(moments.dependence, block)
    return _fold_partition(moments.of_block, moments.join, block, order)
