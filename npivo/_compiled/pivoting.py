"""Greedy pivoted Cholesky factorisation, which picks landmarks and never forms the Gram matrix."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npivo._compiled.gram import gaussian_gram
from npivo._compiled.jit import compiled, readable
from npivo.arrays import Floats, Integers

# Gains this close count as tied, so that rounding (a change of units, say) picks no other row.
_TIE = 1e-9


def pivoted_cholesky(
    gram_row: Callable[[int], Floats],
    diagonal: Floats,
    max_rank: int,
    tolerance: float,
    weights: Floats | None = None,
) -> tuple[Integers, Floats]:
    """The pivots in order, and a factor (rank, rows) with factor.T @ factor near the Gram matrix.

    Each pivot is the first row with the largest weight times residual diagonal, among the rows
    whose residual is over `tolerance`. It stops when there is none, or at `max_rank`.
    `factor[:, pivots]` is the upper Cholesky factor of the pivots' own Gram matrix.
    """
    residual = np.array(diagonal, dtype=np.float64)
    weights = readable(np.ones(len(residual)) if weights is None else weights)
    factor = np.empty((min(max_rank, len(residual)), len(residual)))
    # A residual at the level of rounding belongs to a repeated row.
    floor = max(float(tolerance), 1e-14 * residual.max(initial=0.0))
    pivots: list[int] = []
    for rank in range(len(factor)):
        pivot = _best_pivot(residual, weights, floor)
        if pivot < 0:
            break
        factor[rank] = gram_row(pivot)
        _eliminate(factor, residual, rank, pivot)
        pivots.append(pivot)
    return np.array(pivots, dtype=np.int64), factor[: len(pivots)]


def pivoted_landmarks(
    points: Floats, max_rank: int, tolerance: float, weights: Floats | None = None
) -> Integers:
    """The pivots of the Gaussian kernel, on points already divided by their lengthscales."""
    points = readable(points)
    return pivoted_cholesky(
        lambda row: gaussian_gram(points, points[row : row + 1])[:, 0],
        np.ones(len(points)),
        max_rank,
        tolerance,
        weights,
    )[0]


@compiled
def _best_pivot(residual: Floats, weights: Floats, floor: float) -> int:
    largest = 0.0
    for i in range(len(residual)):
        gain = weights[i] * residual[i]
        if gain > largest and residual[i] > floor:
            largest = gain
    for i in range(len(residual)):
        if weights[i] * residual[i] > largest * (1 - _TIE) and residual[i] > floor:
            return i
    return -1


@compiled
def _eliminate(factor: Floats, residual: Floats, rank: int, pivot: int) -> None:
    """Turn factor[rank] from the pivot's row of the Gram matrix into its row of the factor."""
    row = factor[rank]
    for k in range(0, rank - 3, 4):
        f0, f1, f2, f3 = factor[k], factor[k + 1], factor[k + 2], factor[k + 3]
        p0, p1, p2, p3 = f0[pivot], f1[pivot], f2[pivot], f3[pivot]
        for i in range(len(row)):
            row[i] = row[i] - p0 * f0[i] - p1 * f1[i] - p2 * f2[i] - p3 * f3[i]
    for k in range(rank - rank % 4, rank):
        f0 = factor[k]
        p0 = f0[pivot]
        for i in range(len(row)):
            row[i] -= p0 * f0[i]
    scale = 1 / np.sqrt(residual[pivot])
    for i in range(len(row)):
        row[i] *= scale
        residual[i] -= row[i] * row[i]
    residual[pivot] = 0.0
