"""The published estimator's f, as a `Curve`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.data.schema import Variable
from npivo.kernels import Kernel
from npivo.published.design import ReferenceDesign


@dataclass(frozen=True)
class Expansion:
    """The sum over j and i of weights_ji k_X(x_j, x) k_O(o_i, o), in the kernels' units.

    A vector of weights is the diagonal of that matrix.
    """

    kernel_x: Kernel
    kernel_o: Kernel
    x: Floats
    o: Floats
    weights: Floats

    def __call__(self, x: Floats, o: Floats, role: str = "", column: int = 0) -> Floats:
        """The value, or its derivative in a column of the role "x" or "o"."""
        along_x, along_o = (
            kernel.block_gradient(new, old, column) if role == name else kernel.block(new, old)
            for name, kernel, new, old in (
                ("x", self.kernel_x, x, self.x),
                ("o", self.kernel_o, o, self.o),
            )
        )
        weighted = along_x @ self.weights if self.weights.ndim == 2 else along_x * self.weights
        return np.einsum("ri,ri->r", weighted, along_o)


@dataclass(frozen=True)
class PublishedCurve:
    """The reference fit's regressors, then the published expansion as one more feature.

    Of the former, only the intercept and the controls have coefficients. The others are there so
    that the covariance can speak of them.
    """

    design: ReferenceDesign
    expansion: Expansion
    coefficients: Floats

    @classmethod
    def of(
        cls, design: ReferenceDesign, expansion: Expansion, slopes: Floats, any_row: Block
    ) -> PublishedCurve:
        """`slopes` belong to the intercept and the controls; without controls there are none."""
        width = design.regressors(design.targets(any_row), design.exogenous(any_row)).shape[1]
        controls = np.zeros(design.units.controls(any_row).shape[1])
        controls[: len(slopes)] = slopes
        controls[0] -= design.units.level
        return cls(design, expansion, np.r_[np.zeros(width - len(controls)), controls, 1.0])

    def features(self, block: Block) -> Floats:
        design = self.design
        columns = design.regressors(design.targets(block), design.exogenous(block))
        return np.column_stack([columns, self.expansion(*self._inputs(block))])

    def slope_features(self, block: Block, variable: Variable) -> Floats:
        role, column = variable.role, variable.start
        slope = np.zeros(len(block))
        if role != "linear":
            scale = getattr(self.design.units, role).scale[column]
            slope = scale * self.expansion(*self._inputs(block), role, column)
        return np.column_stack([self.design.slopes(block, role, column), slope])

    def offset(self, block: Block) -> Floats:
        return np.zeros(len(block))

    def offset_variance(self, block: Block) -> Floats:
        """What the landmarks miss, of an f that varies as much as the outcome does."""
        basis = self.design.second
        return basis.unexplained(*self._inputs(block)) / basis.mean_diagonal

    def _inputs(self, block: Block) -> tuple[Floats, Floats]:
        return self.design.units.x(block.x), self.design.units.o(block.o)
