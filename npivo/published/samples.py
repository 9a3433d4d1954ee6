"""Which rows serve which stage."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.data.limits import MIN_ROWS
from npivo.data.memory import INDEPENDENT, MemoryRows
from npivo.data.rows import Block, Dependence, Rows
from npivo.errors import NpivoError
from npivo.published.ridge import generalised_inverse

_RUN_LENGTH_IN_LAGS = 20


def random_halves(block: Block, dependence: Dependence, seed: int) -> Integers:
    """0 or 1 for each row, at random, but so that the halves are independent of each other.

    Clusters stay whole, and a time series is cut into long runs. Otherwise the draw follows the
    rows' contents, not their order.
    """
    if dependence.maxlags:
        run = min(_RUN_LENGTH_IN_LAGS * dependence.maxlags, len(block) // 2)
        unit = np.arange(len(block)) // run
    else:
        order = _content_order(block)
        unit = np.empty(len(block), np.int64)
        clusters = block.cluster
        unit[order] = (
            np.arange(len(block)) if clusters is None else pd.factorize(clusters[order])[0]
        )
    sizes = np.bincount(unit)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    half = np.empty(len(sizes), np.int64)
    half[shuffled] = np.cumsum(sizes[shuffled]) - sizes[shuffled] / 2 > len(block) / 2
    if (fewest := min(sizes @ half, sizes @ (1 - half))) < MIN_ROWS // 2:
        raise NpivoError(
            f"Splitting the rows by whole clusters or runs leaves only {fewest} of {len(block):,} "
            "in one half; Kernel2SLS needs more clusters, or more even ones."
        )
    return half[unit]


def _content_order(block: Block) -> Integers:
    roles = block.y[:, None], block.x, block.z, block.o, block.linear
    columns = [column for role in roles for column in role.T if not np.isnan(column[0])]
    # Which level of a dummy is coded 1 is arbitrary, so dummies only break the last ties.
    columns.sort(key=lambda column: bool(np.all(column == (column > 0))))
    order = np.argsort(columns[0])
    if np.all(np.diff(columns[0][order]) > 0):
        return order
    return np.lexsort([block.weights, *block.absorbed.T, *reversed(columns)])


def half_of(block: Block, half: int) -> Block:
    return block.take(np.flatnonzero(block.group == half))


@dataclass(frozen=True)
class Sample:
    """A `MemoryRows` as plain data."""

    block: Block
    dependence: Dependence = INDEPENDENT
    progress: bool | None = False

    @cached_property
    def rows(self) -> Rows:
        return MemoryRows(self.block, self.dependence, self.progress)


@dataclass(frozen=True)
class Samples:
    """The rows with a treatment, whose `group` marks their half, and any second sample.

    With one sample, half 0 is stage I and half 1 is stage II. With two, both halves are stage I.
    """

    first: Sample
    other: Sample | None
    design_effect: float  # how many rows of stage II are worth one independent row

    @classmethod
    def split(cls, first: Sample, other: Sample | None, seed: int) -> Samples:
        halves = random_halves(first.block, first.dependence, seed)
        marked = replace(first, block=replace(first.block, group=halves))
        return cls(marked, other, _design_effect((other or marked).rows))

    @property
    def treated(self) -> Rows:
        return self.first.rows

    @property
    def second(self) -> Rows | None:
        return self.other.rows if self.other else None

    @property
    def outcomes(self) -> Rows:
        """The sample that holds stage II."""
        return (self.other or self.first).rows

    @property
    def stage_one_halves(self) -> slice:
        return slice(2 if self.other else 1)

    def stage_one(self) -> Block:
        return self.first.block if self.other else half_of(self.first.block, 0)

    def stage_two(self, block: Block | None = None) -> Block:
        """The rows of stage II: all of them, or those in a block of `outcomes`."""
        block = (self.other or self.first).block if block is None else block
        return block if self.other else half_of(block, 1)

    def thinned(self, size: int, seed: int) -> Samples:
        """About `size` rows of each sample."""
        first = Sample(self.treated.sample(size, seed))
        other = Sample(self.outcomes.sample(size, seed)) if self.other else None
        kept = len((other or first).block) / self.outcomes.count
        # Thinning breaks up clusters, but neither copies of a row nor unequal weights.
        return Samples(first, other, float(1 + (self.design_effect - 1) * np.sqrt(kept)))


def _design_effect(rows: Rows) -> float:
    """By how much weights and dependence raise the variance of a linear reduced form's scores."""

    def columns(block: Block) -> Floats:
        return np.hstack([np.ones((len(block), 1)), block.z, block.o])

    def normal_equations(block: Block) -> tuple[Floats, ...]:
        values = columns(block)
        weighted = values.T * block.weights
        return weighted @ values, weighted @ block.y

    def scores(block: Block) -> Floats:
        values = columns(block)
        return values * (block.y - values @ coefficients)[:, None]

    gram, cross = rows.sum(normal_equations)
    coefficients = generalised_inverse(gram) @ cross
    (independent,) = rows.sum(lambda block: (block.weights @ scores(block) ** 2,))
    actual = rows.score_moments(scores)[1].diagonal()
    return max(1.0, float(np.mean(actual / np.maximum(independent, 1e-300))))
