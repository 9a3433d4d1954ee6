"""The columns that the diagnostics need beyond the fit's own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import MOST_MODERATORS
from npivo.rows.block import Block
from npivo.schema import Schema, Variable, effect_columns


@dataclass(frozen=True)
class Probes:
    instrument_columns: Integers  # of Block.z
    squared_instruments: Integers
    moderators: Floats  # from the covariates and their squares to those that effects may follow

    def instruments(self, block: Block) -> Floats:
        z = block.z
        return np.hstack([z[:, self.instrument_columns], z[:, self.squared_instruments] ** 2])

    def covariates(self, block: Block) -> Floats:
        return np.hstack([block.o, block.o**2 - 1]) @ self.moderators


def make_probes(schema: Schema, sample: Block) -> Probes:
    def bending(variables: tuple[Variable, ...]) -> list[int]:
        return [each.start for each in variables if each.kind == "continuous"]

    width = sample.o.shape[1]
    linear = [column for variable in schema.o for column in effect_columns(variable)]
    squares = [width + column for column in bending(schema.o)]
    moderators = np.eye(2 * width)[
        :, linear + squares if len(linear + squares) <= MOST_MODERATORS else linear
    ]
    if moderators.shape[1] > MOST_MODERATORS:
        components = np.linalg.eigh(np.cov(sample.o[:, linear], rowvar=False))[1]
        moderators = moderators @ components[:, -MOST_MODERATORS:]
    return Probes(
        np.concatenate([effect_columns(variable) for variable in schema.z]),
        # A discrete treatment leaves a many-valued instrument with moments to spare.
        np.array([] if bending(schema.x) else bending(schema.z), dtype=np.int64),
        moderators,
    )
