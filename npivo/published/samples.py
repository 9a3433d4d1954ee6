"""Which rows serve which stage."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from npivo.arrays import Floats
from npivo.data.memory import INDEPENDENT, MemoryRows
from npivo.data.rows import Block, Dependence, Rows
from npivo.published.halves import mapped, with_halves
from npivo.published.ridge import generalised_inverse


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
class LazySample:
    """The rows of a Dask frame."""

    rows: Rows


@dataclass(frozen=True)
class Samples:
    """The rows with a treatment, whose `group` marks their half, and any second sample.

    With one sample, half 0 is stage I and half 1 is stage II. With two, both halves are stage I.
    """

    first: Sample | LazySample
    other: Sample | LazySample | None
    design_effect: float  # how many rows of stage II are worth one independent row

    @classmethod
    def split(cls, first: Rows, other: Rows | None, seed: int) -> Samples:
        held = _held(other) if other else None
        return cls(_held(with_halves(first, seed)), held, _design_effect(other or first))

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

    @property
    def treated_block(self) -> Block:
        """For rows in memory, as thinned ones always are."""
        return _block(self.first)

    def stage_blocks(self) -> tuple[Block, Block]:
        """The rows of stage I and of stage II, which must be in memory."""
        block = self.treated_block
        return (block, _block(self.other)) if self.other else (half_of(block, 0), half_of(block, 1))

    def thinned(self, size: int, seed: int) -> Samples:
        """About `size` rows of each sample."""
        # The sampler chooses among identical rows by their place, unless their halves differ.
        block = mapped(self.treated, _with_half_as_content).sample(size, seed)
        first = Sample(replace(block, absorbed=block.absorbed[:, :-1]))
        other = Sample(self.outcomes.sample(size, seed)) if self.other else None
        kept = len((other or first).block) / self.outcomes.count
        # Thinning breaks up clusters, but neither copies of a row nor unequal weights.
        return Samples(first, other, float(1 + (self.design_effect - 1) * np.sqrt(kept)))


def _held(rows: Rows) -> Sample | LazySample:
    if isinstance(rows, MemoryRows):
        return Sample(rows.block, rows.dependence, rows.progress)
    return LazySample(rows)


def _block(sample: Sample | LazySample) -> Block:
    assert isinstance(sample, Sample)
    return sample.block


def _with_half_as_content(block: Block, partition: int) -> Block:
    assert block.group is not None
    return replace(block, absorbed=np.column_stack([block.absorbed, block.group]))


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
