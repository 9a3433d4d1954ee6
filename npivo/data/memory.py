"""Rows held in memory, worked through in blocks on all cores."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from copy import copy
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import block_runs, single_threaded_blas, stream_threads
from npivo.data.moments import ScoreMoments, Stretch, in_several_ways
from npivo.data.progress import progress_of_pass
from npivo.data.rows import Block, Dependence
from npivo.data.sampling import Keys, Samples

Part = TypeVar("Part")

FIRST_ROWS = slice(15)  # enough to find roughly where the scores lie
INDEPENDENT = Dependence()


def add_sums(left: tuple[Floats, ...], right: tuple[Floats, ...]) -> tuple[Floats, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def _sorting(codes: Integers) -> Integers | None:
    if (codes[1:] >= codes[:-1]).all():
        return None
    # Sorting distinct numbers is stable, and several times faster than a stable argsort.
    return np.sort(codes * len(codes) + np.arange(len(codes))) % len(codes)


class MemoryRows:
    """The `Rows` of one block."""

    def __init__(
        self, block: Block, dependence: Dependence = INDEPENDENT, progress: bool | None = False
    ) -> None:
        self.block = block
        self.dependence = dependence
        self.progress = progress
        self._samples = Samples()
        self._orders: dict[int | None, Integers | None] = {}

    def under(self, dependence: Dependence) -> Self:
        twin = copy(self)
        twin.dependence = dependence
        return twin

    @property
    def count(self) -> int:
        return len(self.block)

    def sum(self, summand: Callable[[Block], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        return self._fold(summand, add_sums)

    def score_moments(self, scores: Callable[[Block], Floats]) -> tuple[Floats, Floats]:
        if self.dependence.ways:
            return in_several_ways(self, scores)
        with single_threaded_blas():
            moments = ScoreMoments.starting_at(self.block.take(FIRST_ROWS), scores, self.dependence)
            return moments.finish(self.stretch(moments))

    def sample(self, size: int, seed: int) -> Block:
        return self._samples.of(self, size, seed)

    def stretch(self, moments: ScoreMoments) -> Stretch:
        dependence = moments.dependence
        if dependence.clusters and dependence.way not in self._orders:
            self._orders[dependence.way] = _sorting(dependence.codes(self.block))
        order = self._orders[dependence.way] if dependence.clusters else None
        return self._fold(moments.of_block, moments.join, order)

    def evaluate(self, function: Callable[[Block], Floats]) -> Floats:
        """The function's values, one for each row."""
        parts = self._fold(lambda block: [function(block)], list.__iadd__)
        return np.concatenate(parts)

    def map_partitions(self, function: Callable[[Block], Any]) -> list[Any]:
        return [function(self.block)]

    def with_keys(
        self, keys: Callable[[Block], Keys]
    ) -> Callable[[Callable[[Block, Keys], Any]], list[Any]]:
        known = keys(self.block)
        return lambda function: [function(self.block, known)]

    def _fold(
        self,
        of_block: Callable[[Block], Part],
        join: Callable[[Part, Part], Part],
        order: Integers | None = None,
    ) -> Part:
        """Join the blocks' parts from left to right, bracketed by the number of rows alone."""
        runs = block_runs(self.count)

        def of_run(run: list[slice]) -> Part:
            blocks = (self.block.take(rows if order is None else order[rows]) for rows in run)
            return reduce(join, map(of_block, blocks))

        with (
            progress_of_pass(self.progress, self.count) as show,
            closing(stream_threads(of_run, runs)) as parts,
        ):
            whole = next(parts)
            for run, part in zip(runs[1:], parts, strict=True):
                whole = join(whole, part)
                show(run[-1].stop / self.count)
        return whole
