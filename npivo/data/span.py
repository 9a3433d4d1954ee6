"""Which columns others determine, from their products."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from npivo.arrays import Floats

# A share of variance. Rounding, even to single precision, leaves far less.
UNEXPLAINED = 1e-11
UNEXPLAINED_WITHIN = 1e-9  # the same, beside fixed effects, which are solved to fewer digits


class Span:
    """The span of some columns, grown a variable at a time by Cholesky steps."""

    def __init__(self, correlation: Floats, tolerance: float = UNEXPLAINED) -> None:
        self.correlation, self.tolerance = correlation, tolerance
        self.factor = np.empty((len(correlation), 0))
        self.pivots: list[int] = []

    def copy(self) -> Span:
        twin = Span(self.correlation, self.tolerance)
        twin.factor, twin.pivots = self.factor, list(self.pivots)
        return twin

    def unexplained(self, columns: Sequence[int]) -> Floats:
        return self.correlation[columns, columns] - (self.factor[columns] ** 2).sum(axis=1)

    def holds(self, columns: Sequence[int]) -> bool:
        return bool((self.unexplained(columns) < self.tolerance).all())

    def add(self, columns: Sequence[int]) -> int:
        """Return the number of new directions."""
        before = len(self.pivots)
        for column in columns:
            residual = self.correlation[column] - self.factor @ self.factor[column]
            if residual[column] >= self.tolerance:
                self.factor = np.column_stack([self.factor, residual / np.sqrt(residual[column])])
                self.pivots.append(column)
        return len(self.pivots) - before

    def explaining(self, columns: Sequence[int]) -> list[int]:
        """The columns of the span that these are combinations of."""
        if not self.pivots:
            return []
        slopes = solve_triangular(self.factor[self.pivots].T, self.factor[columns].T)
        return [self.pivots[k] for k in np.flatnonzero((np.abs(slopes) > 1e-5).any(axis=1))]
