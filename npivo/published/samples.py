"""Which rows serve which stage."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.constants import SAMPLE_ROWS
from npivo.published.halves import with_halves
from npivo.published.subsample import Subsample
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.worth import design_effects, weighting_effect
from npivo.schema import Schema


@dataclass(frozen=True)
class Samples:
    """With one sample, half 0 is stage I and half 1 is stage II. With two, both are stage I."""

    schema: Schema
    treated: Rows  # the rows with a treatment, whose `group` marks their half
    other: Rows | None
    design_effect: float  # how many rows of stage II are worth one independent row
    halves: tuple[Subsample, Subsample]
    first: Subsample
    second: Subsample

    @classmethod
    def split(cls, schema: Schema, first: Rows, other: Rows | None, seed: int) -> Samples:
        return cls._of(schema, with_halves(first, seed), other, _design_effect(other or first))

    @classmethod
    def _of(cls, schema: Schema, treated: Rows, other: Rows | None, effect: float) -> Samples:
        part = partial(Subsample, schema)
        halves = part(treated, 0), part(treated, 1)
        stages = (part(treated), part(other)) if other else halves
        return cls(schema, treated, other, effect, halves, *stages)

    def thinned(self, size: int, seed: int) -> Samples:
        """About `size` rows of each sample."""
        # The sampler chooses among identical rows by their place, unless their halves differ.
        block = self.treated.mapped(_with_half_as_content).sample(size, seed)
        treated = Rows.of(replace(block, absorbed=block.absorbed[:, :-1]))
        other = Rows.of(self.other.sample(size, seed)) if self.other else None
        kept = (other or treated).count / (self.other or self.treated).count
        # Thinning breaks up clusters, but neither copies of a row nor unequal weights.
        effect = float(1 + (self.design_effect - 1) * np.sqrt(kept))
        return self._of(self.schema, treated, other, effect)


def _with_half_as_content(block: Block, partition: int) -> Block:
    assert block.group is not None
    return replace(block, absorbed=np.column_stack([block.absorbed, block.group]))


def _design_effect(rows: Rows) -> float:
    """By how much weights and dependence raise the variance of a linear reduced form's scores."""
    of_outcome = design_effects(rows, rows.sample(SAMPLE_ROWS), None)[-1]
    return max(1.0, weighting_effect(rows) * float(of_outcome.mean()))
