"""Rising, falling, concave and convex functions on a grid of points."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from npivo.arrays import Floats


@dataclass(frozen=True)
class Cone:
    """The functions whose derivative of each order has that order's sign."""

    signs: dict[int, int]  # orders from 0 to 2

    def of_slopes(self) -> Cone:
        return Cone({order - 1: sign for order, sign in self.signs.items()})

    def contrasts(self, points: Floats, neighbours: bool) -> Floats:
        """Rows that are at least 0 in the cone: divided differences, among neighbours or all."""
        found = [np.empty((0, len(points)))]
        for order, sign in self.signs.items():
            sets = np.arange(len(points) - order)[:, None] + np.arange(order + 1)
            if not neighbours:
                sets = np.reshape(
                    list(combinations(range(len(points)), order + 1)), (-1, order + 1)
                )
            sets = sets.astype(np.int64)
            gaps = points[sets][:, :, None] - points[sets][:, None] + np.eye(order + 1)
            rows = np.zeros((len(sets), len(points)))
            np.put_along_axis(rows, sets, sign / gaps.prod(axis=2), axis=1)
            found.append(rows / np.abs(rows).max(axis=1, keepdims=True))
        return np.vstack(found)

    def nearest(self, points: Floats, values: Floats, covariance: Floats) -> Floats:
        """By generalised least squares, through its dual."""
        from scipy.optimize import lsq_linear

        contrasts, root = self.contrasts(points, True), np.linalg.cholesky(covariance)
        if np.all(contrasts @ values >= 0):
            return values
        pulls = (contrasts @ root).T
        pulls /= np.linalg.norm(pulls, axis=0)
        target = -np.linalg.solve(root, values)
        sizes = lsq_linear(pulls, target, (0, np.inf), "bvls", 1e-14, max_iter=50 * len(values)).x
        nearest = values + root @ (pulls @ sizes)
        if sign := self.signs.get(1):  # rounding must not leave a flat stretch falling
            nearest = sign * np.maximum.accumulate(sign * nearest)
        return np.asarray(nearest)

    def tightened(self, points: Floats, limits: Floats) -> Floats:
        """Narrower limits that hold every function of the cone that the given ones hold."""
        for order, sign in [*self.signs.items()] * len(self.signs):
            # Each rule is written for one sign, and serves the other upside down.
            flipped = sign != (-1 if order == 2 else 1)
            lower, upper = -limits[::-1] if flipped else limits
            if order == 0:
                lower = lower.clip(0)
            elif order == 1:
                lower = np.maximum.accumulate(lower)
                upper = np.minimum.accumulate(upper[::-1])[::-1]
            elif len(points) > 2 and np.isfinite(limits).all():
                lower = _concave_majorant(points, lower)
                mirrored = _below_chords(-points[::-1], lower[::-1], upper[::-1])[::-1]
                upper = np.minimum(_below_chords(points, lower, upper), mirrored)
            limits = -np.array([upper, lower]) if flipped else np.array([lower, upper])
        return limits


def _concave_majorant(points: Floats, values: Floats) -> Floats:
    from scipy.optimize import isotonic_regression

    gaps = np.diff(points)
    slopes = isotonic_regression(np.diff(values) / gaps, weights=gaps, increasing=False).x
    return np.asarray(values[0] + np.append(0, np.cumsum(slopes * gaps)))


def _below_chords(points: Floats, lower: Floats, upper: Floats) -> Floats:
    """To the right of two points, a concave function lies below the line through them."""
    gaps = points[:, None] - points
    right = gaps > 0
    slopes = np.where(right, (upper[:, None] - lower) / np.where(right, gaps, 1), np.inf).min(
        axis=1
    )
    lines = np.where(right, upper + slopes * np.where(right, gaps, 1), np.inf)
    return np.minimum(upper, lines.min(axis=1))
