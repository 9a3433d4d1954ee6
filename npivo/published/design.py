"""The columns that both stages regress on, made one block of rows at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import CROSSED_PAIRS, CROSSED_PRIORITY
from npivo.gp.terms import landmark_luck
from npivo.kernels import Kernel
from npivo.published.basis import NystromBasis
from npivo.published.units import Units
from npivo.rows.block import Block


@dataclass(frozen=True)
class StageBases:
    """The bases of stage I (`first`) and of stage II (`second`)."""

    units: Units
    first: NystromBasis
    second: NystromBasis

    def predictors(self, block: Block) -> Floats:
        """Stage I's columns: its basis and the controls."""
        basis = self.first.features(self.units.z(block.z), self.units.o(block.o))
        return np.hstack([basis, self.units.controls(block)])

    def targets(self, block: Block) -> Floats:
        """What stage I predicts: the treatment's kernel at each landmark, and x."""
        return np.hstack([self.second.own(self.units.x(block.x)), block.x])


class Candidates:
    """The rows, in the kernels' units, from which landmarks are picked."""

    def __init__(self, units: Units, block: Block, seed: int) -> None:
        self.units = units
        self.x, self.z, self.o = units.x(block.x), units.z(block.z), units.o(block.o)
        self.priority = block.weights * landmark_luck(len(block), seed)

    def first(self, kernel_z: Kernel, kernel_o1: Kernel, rank: int) -> NystromBasis:
        return NystromBasis.choose((kernel_z, kernel_o1), self.z, self.o, self.priority, rank)

    def second(self, kernel_x: Kernel, kernel_o: Kernel, rank: int) -> NystromBasis:
        x, o, priority = self.x, self.o, self.priority
        if o.shape[1]:
            # The exact fit pairs every x with every o, which the pairs of each kernel's own
            # landmarks span. They come in once the rows' own pairs are well covered.
            side = math.isqrt(CROSSED_PAIRS * rank)
            xs, os = (
                NystromBasis.choose(
                    (kernel, kernel), values, values[:, :0], priority, side
                ).landmarks
                for kernel, values in ((kernel_x, x), (kernel_o, o))
            )
            x = np.vstack([x, xs.repeat(len(os), axis=0)])
            o = np.vstack([o, np.tile(os, (len(xs), 1))])
            crossed = np.full(len(xs) * len(os), CROSSED_PRIORITY * priority.mean())
            priority = np.append(priority, crossed)
        return NystromBasis.choose((kernel_x, kernel_o), x, o, priority, rank)

    def design(self, kernels: dict[str, Kernel], rank: int) -> StageBases:
        return StageBases(
            self.units,
            self.first(kernels["kernel_z"], kernels["kernel_o1"], rank),
            self.second(kernels["kernel_x"], kernels["kernel_o"], rank),
        )
