"""The rows of a Dask frame. Each partition runs the in-memory code; only sums come back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.blocks import block_slices, single_threaded_blas
from npivo.data.memory import FIRST_ROWS, MemoryRows, add_sums
from npivo.data.moments import ScoreMoments, Stretch, in_several_ways, sums_by_cluster
from npivo.data.partitions import Lazy, task
from npivo.data.progress import progress_of_pass, shows_progress
from npivo.data.rows import Block, Dependence, concatenate
from npivo.data.sampling import Keys, Samples

FAN_IN = 8
_GOLDEN_SECTION = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1)
# Up to this many numbers, a partition returns a sum for each cluster, and no row has to move.
MAX_CLUSTER_SUMS = 2_000_000


@dataclass(frozen=True)
class DaskRows:
    blocks: Lazy[Block]
    counts: tuple[int, ...]
    dependence: Dependence
    progress: bool | None = None
    _samples: Samples = field(default_factory=Samples, compare=False)

    @property
    def count(self) -> int:
        return sum(self.counts)

    def under(self, dependence: Dependence) -> Self:
        return replace(self, dependence=dependence)

    def sum(self, summand: Callable[[Block], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        return self._fold(self._tasks(lambda block: MemoryRows(block).sum(summand)), add_sums)

    def score_moments(self, scores: Callable[[Block], Floats]) -> tuple[Floats, Floats]:
        if self.dependence.ways:
            return in_several_ways(self, scores)
        with single_threaded_blas():
            moments = ScoreMoments.starting_at(self._first_rows, scores, self.dependence)
            stretch = partial(_stretch, moments)
            if self.dependence.cov_type != "cluster":
                whole = self._fold(self._tasks(stretch), moments.join)
            elif self.dependence.clusters * (len(moments.shift) + 1) <= MAX_CLUSTER_SUMS:
                (sums,) = self._fold(self._tasks(partial(_cluster_sums, moments)), add_sums)
                whole = Stretch(sums.sum(axis=0), sums.T @ sums, sums[:1], sums[-1:])
            else:
                whole = self._fold(self._by_cluster(stretch), moments.join)
            return moments.finish(whole)

    def sample(self, size: int, seed: int) -> Block:
        return self._samples.of(self, size, seed)

    def map_partitions(self, function: Callable[[Block], Any]) -> list[Any]:
        return self._compute(self._tasks(function))

    def with_keys(
        self, keys: Callable[[Block], Keys]
    ) -> Callable[[Callable[[Block, Keys], Any]], list[Any]]:
        return lambda function: self.map_partitions(lambda block: function(block, keys(block)))

    @cached_property
    def _first_rows(self) -> Block:
        return self._tasks(lambda block: concatenate([block.take(FIRST_ROWS)]))[0].compute()

    @cached_property
    def _cluster_sizes(self) -> Integers:
        return self._fold(self._tasks(partial(_count_by_cluster, self.dependence)), np.add)

    def _tasks(self, function: Callable[[Block], Any]) -> list[Any]:
        tasks = self.blocks.apply(function).tasks()
        return [each for each, count in zip(tasks, self.counts, strict=True) if count]

    def _by_cluster(self, function: Callable[[Block], Any]) -> list[Any]:
        """Tasks on new partitions of even size, whose clusters follow each other in order."""
        import dask.dataframe as dd

        partitions = int(np.count_nonzero(self.counts))
        pack = partial(_pack, self.dependence, self._cluster_sizes, partitions)
        meta = pack(self._first_rows).iloc[:0]
        frame = dd.from_delayed(self._tasks(pack), meta=meta, verify_meta=False)
        divisions = [*range(partitions), partitions - 1]
        moved = frame.set_index("destination", divisions=divisions).to_delayed()
        run = task(partial(_on_unpacked, function, self._first_rows))
        return [run(partition) for partition in moved]

    def _fold(self, tasks: list[Any], join: Callable[[Any, Any], Any]) -> Any:
        """Join neighbours on the workers, in a tree that the partitions alone determine."""
        join_all = task(partial(_join_all, join))
        while len(tasks) > 1:
            tasks = [join_all(*tasks[k : k + FAN_IN]) for k in range(0, len(tasks), FAN_IN)]
        return self._compute(tasks)[0]

    def _compute(self, tasks: list[Any]) -> list[Any]:
        import dask

        if not shows_progress(self.progress, self.count):
            return list(dask.compute(*tasks))
        with progress_of_pass(self.progress, self.count) as show:
            return _compute_in_view(tasks, show)


def lazy_series(series: Lazy[pd.Series], name: str) -> Any:
    import dask.dataframe as dd

    meta = pd.Series([], series.frame._meta.index, float, name)
    tasks, frame = series.tasks(), series.frame
    known = frame.known_divisions and len(tasks) == frame.npartitions
    return dd.from_delayed(tasks, meta=meta, divisions=frame.divisions if known else None)


def _compute_in_view(tasks: list[Any], show: Callable[[float], object]) -> list[Any]:
    import dask
    from dask.callbacks import Callback

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:

        def after_task(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            show(1 - left / (len(state["finished"]) + left))

        with Callback(posttask=after_task):
            return list(dask.compute(*tasks))

    from distributed.diagnostics.progressbar import TextProgressBar

    class Bar(TextProgressBar):
        def _draw_bar(self, remaining: int, all: int, **others: Any) -> None:
            show(1 - remaining / max(all, 1))

        def _draw_stop(self, **others: Any) -> None:
            pass

    futures = client.compute(tasks)
    Bar(futures)
    return client.gather(futures)


def _join_all(join: Callable[[Any, Any], Any], *parts: Any) -> Any:
    with single_threaded_blas():
        present = [part for part in parts if part is not None]
        return reduce(join, present) if present else None


def _stretch(moments: ScoreMoments, block: Block) -> Stretch:
    return MemoryRows(block).stretch(moments)


def _cluster_sums(moments: ScoreMoments, block: Block) -> tuple[Floats]:
    sums = np.zeros((moments.dependence.clusters, len(moments.shift) + 1))
    with single_threaded_blas():
        for rows in block_slices(len(block)):
            part = block.take(rows)
            codes = moments.dependence.codes(part)
            order = np.argsort(codes, kind="stable")
            clusters, totals = sums_by_cluster(moments.weighted(part)[order], codes[order])
            sums[clusters] += totals
    return (sums,)


def _count_by_cluster(dependence: Dependence, block: Block) -> Integers:
    return np.bincount(dependence.codes(block), minlength=dependence.clusters)


def _pack(dependence: Dependence, sizes: Integers, partitions: int, block: Block) -> pd.DataFrame:
    """The block as a frame, with the partition in which each row's cluster lies when sorted.

    A cluster too large for one partition is spread over neighbours, as evenly as its rows allow.
    """
    codes = dependence.codes(block)
    ends, size = np.cumsum(sizes)[codes], sizes[codes]
    place = ends - 1 - (np.arange(len(block)) * _GOLDEN_SECTION % 1 * size).astype(np.int64)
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
