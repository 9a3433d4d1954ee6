"""A `Curve` made of expressions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from npivo.arrays import Floats
from npivo.curve.nodes import Constant, Evaluation, Node, Stack
from npivo.rows.block import Block
from npivo.schema import Variable

_NONE = Constant(0.0)


@dataclass(frozen=True, eq=False)
class StoredCurve:
    """f is columns @ coefficients + level, and the two variances add up to `offset_variance`."""

    columns: Node
    coefficients: Floats
    level: Node  # one column, as are the next; it must not vary with a continuous variable
    variance: Node
    scatter: Node = _NONE  # a variance that averaging over the covariates removes

    def __post_init__(self) -> None:
        object.__setattr__(self, "coefficients", np.ascontiguousarray(self.coefficients))

    def features(self, block: Block) -> Floats:
        return Evaluation(block).value(self.columns)

    def slope_features(self, block: Block, variable: Variable) -> Floats:
        return Evaluation(block, variable).dense_slope(self.columns)

    def offset(self, block: Block) -> Floats:
        return Evaluation(block).value(self.level)[:, 0]

    def offset_variance(self, block: Block) -> Floats:
        return Evaluation(block).value(self.variance + self.scatter)[:, 0]

    def without_scatter(self) -> StoredCurve:
        return replace(self, scatter=_NONE)

    def judged_by(self, other: StoredCurve, covariance: Floats) -> tuple[StoredCurve, Floats]:
        """This f, and a covariance that gives it the other's errors plus their squared gap."""
        own = self.columns @ self.coefficients
        gap = other.columns @ other.coefficients + other.level - (own + self.level)
        coefficients = np.r_[np.zeros(len(covariance)), 1.0, 0.0]
        columns = Stack((other.columns, own, gap))
        curve = StoredCurve(columns, coefficients, self.level, other.variance, other.scatter)
        return curve, linalg.block_diag(covariance, 0.0, 1.0)
