"""Nystrom features of a product of two kernels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from npivo._compiled.pivoting import pivoted_cholesky
from npivo.arrays import Floats
from npivo.gp.algebra import upper_inverse
from npivo.kernels import Kernel

# Of the smallest diagonal entry. Whitening multiplies rounding errors by about its inverse root.
_TOLERANCE = 1e-11


@dataclass(frozen=True)
class NystromBasis:
    """Features of k(a, a') k_o(o, o') whose squared coefficients add up to the kernel's norm.

    They are (own(a) * covariate(o)) @ whitening. The two factors stay apart because only the first
    passes through stage I.
    """

    kernel: Kernel
    covariate_kernel: Kernel
    landmarks: Floats
    covariate_landmarks: Floats
    whitening: Floats
    mean_diagonal: float

    @classmethod
    def choose(
        cls,
        kernels: tuple[Kernel, Kernel],
        a: Floats,
        o: Floats,
        priority: Floats,
        rank: int,
        tolerance: float = _TOLERANCE,
    ) -> NystromBasis:
        """Pick at most `rank` of the rows (a, o), by their priority times what is left of them."""
        own, covariate = kernels
        factors = [k.row_maker(v) for k, v in ((own, a), (covariate, o)) if v.shape[1]]

        def gram_row(row: int) -> Floats:
            return reduce(np.multiply, (factor(row) for factor in factors), np.ones(len(a)))

        diagonal = own.block_diagonal(a) * covariate.block_diagonal(o)
        floor = tolerance * diagonal.min()
        pivots, root = pivoted_cholesky(gram_row, diagonal, rank, floor, priority)
        inverse = upper_inverse(np.triu(root[:, pivots]))
        return cls(own, covariate, a[pivots], o[pivots], inverse, float(diagonal.mean()))

    @property
    def rank(self) -> int:
        return len(self.landmarks)

    def own(self, a: Floats) -> Floats:
        return _gram(self.kernel, a, self.landmarks)

    def covariate(self, o: Floats) -> Floats:
        return _gram(self.covariate_kernel, o, self.covariate_landmarks)

    def features(self, a: Floats, o: Floats) -> Floats:
        return (self.own(a) * self.covariate(o)) @ self.whitening


def _gram(kernel: Kernel, a: Floats, b: Floats) -> Floats:
    """Every kernel is 1 on no columns; one column of ones broadcasts at no cost."""
    return kernel.block(a, b) if a.shape[1] else np.ones((len(a), 1))
