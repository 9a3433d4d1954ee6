"""The columns that both stages regress on, made one block of rows at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.kernels import Kernel
from npivo.published.basis import Basis
from npivo.published.units import Units

_CROSSED_PRIORITY = 1e-4


@dataclass(frozen=True)
class Design:
    """The bases of stage I (`first`) and of stage II (`second`)."""

    units: Units
    first: Basis
    second: Basis

    def predictors(self, block: Block) -> Floats:
        """Stage I's columns: its basis, the controls, z and o."""
        basis = self.first.features(self.units.z(block.z), self.units.o(block.o))
        return np.hstack([basis, self.units.controls(block), block.z, block.o])

    def targets(self, block: Block) -> Floats:
        """What stage I predicts: the treatment's kernel at each landmark, and x."""
        return np.hstack([self.second.own(self.units.x(block.x)), block.x])


@dataclass(frozen=True)
class ReferenceDesign(Design):
    """The reference fit's columns, which add linear terms and a basis of the covariates alone."""

    covariates: Basis

    def exogenous(self, block: Block) -> tuple[Floats, Floats]:
        """The covariates' factor of stage II's basis, and the columns that are free of x."""
        o = self.units.o(block.o)
        alone = self.covariates.features(o[:, :0], o)
        return self.second.covariate(o), np.hstack([alone, block.o, self.units.controls(block)])

    def regressors(self, targets: Floats, exogenous: tuple[Floats, Floats]) -> Floats:
        """Stage II's columns, from real or predicted targets.

        They are its basis, x, the covariates' basis, o and the controls.
        """
        rank, (factor, others) = self.second.rank, exogenous
        basis = (targets[:, :rank] * factor) @ self.second.whitening
        return np.hstack([basis, targets[:, rank:], others])

    def value(self, targets: Floats, exogenous: tuple[Floats, Floats], weights: Floats) -> Floats:
        """`regressors(...) @ weights`, without forming the regressors."""
        rank, width, (factor, others) = self.second.rank, targets.shape[1], exogenous
        basis = (targets[:, :rank] * factor) @ (self.second.whitening @ weights[:rank])
        return basis + targets[:, rank:] @ weights[rank:width] + others @ weights[width:]

    def slopes(self, block: Block, role: str, column: int) -> Floats:
        """The derivative of the real regressors in one encoded column of x, o or linear."""
        x, o = self.units.x(block.x), self.units.o(block.o)
        basis, alone = self.second, self.covariates
        roles = {"x": block.x, "o": block.o, "linear": self.units.controls(block)}
        plain = {name: np.zeros(values.shape) for name, values in roles.items()}
        plain[role][:, column + (role == "linear")] = 1.0
        joint, separate = np.zeros((len(x), basis.rank)), np.zeros((len(x), alone.rank))
        if role == "x":
            joint = basis.kernel.block_gradient(x, basis.landmarks, column) * basis.covariate(o)
            joint *= self.units.x.scale[column]
        elif role == "o":
            joint, separate = (
                each.covariate_kernel.block_gradient(o, each.covariate_landmarks, column)
                * self.units.o.scale[column]
                for each in (basis, alone)
            )
            joint *= basis.own(x)
        joint, separate = joint @ basis.whitening, separate @ alone.whitening
        return np.hstack([joint, plain["x"], separate, plain["o"], plain["linear"]])


class Candidates:
    """The rows, in the kernels' units, from which landmarks are picked."""

    def __init__(self, units: Units, block: Block, seed: int) -> None:
        self.units, self.seed = units, seed
        self.x, self.z, self.o = units.x(block.x), units.z(block.z), units.o(block.o)
        rng = np.random.default_rng(seed)
        # The largest residual is always an outlier's. Dividing by exponential draws picks rows
        # about in proportion to their residuals instead, so landmarks go where the data are.
        self.priority = block.weights / (0.02 + rng.exponential(size=len(block)))
        self.shuffle = rng.permutation(len(block))

    def first(self, kernel_z: Kernel, kernel_o1: Kernel, rank: int) -> Basis:
        return Basis.choose((kernel_z, kernel_o1), self.z, self.o, self.priority, rank)

    def second(self, kernel_x: Kernel, kernel_o: Kernel, rank: int) -> Basis:
        x, o, priority = self.x, self.o, self.priority
        if o.shape[1]:
            # The exact fit pairs every x with every o. Such pairs come in once the rows' own pairs
            # are well covered, so that a growing rank converges to it.
            x, o = np.vstack([x, x[self.shuffle]]), np.vstack([o, o])
            priority = np.append(priority, _CROSSED_PRIORITY * priority)
        return Basis.choose((kernel_x, kernel_o), x, o, priority, rank)

    def design(self, kernels: dict[str, Kernel], rank: int) -> Design:
        return Design(
            self.units,
            self.first(kernels["kernel_z"], kernels["kernel_o1"], rank),
            self.second(kernels["kernel_x"], kernels["kernel_o"], rank),
        )

    def covariates(self, kernel_o: Kernel, rank: int) -> Basis:
        return Basis.choose((kernel_o, kernel_o), self.o[:, :0], self.o, self.priority, rank)
