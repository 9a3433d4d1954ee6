"""One fixed basis for the curvature along a column, in which many kernels can be compared.

Stage I then runs once, whichever lengthscale and smoothness stage II goes on to prefer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from npivo._compiled.splines import spline_values
from npivo.arrays import Floats
from npivo.constants import (
    BAND_FREQUENCY,
    BULK,
    CLOSEST_KNOTS,
    KNOTS_BY_RANK,
    MOST_KNOT_MASS,
    SPLINE_RIDGE,
)

_FAMILIES: dict[str, Callable[[Floats], Floats]] = {
    "gaussian": lambda gaps: np.exp(-(gaps**2)),
    "matern32": lambda gaps: np.exp(-gaps) * (1 + gaps),
    "band": lambda gaps: np.exp(-(gaps**2)) * np.cos(BAND_FREQUENCY * gaps),
}


@dataclass(frozen=True)
class Splines:
    """Natural cubic splines, orthonormal in the sample and orthogonal to lines, slowest first."""

    knots: Floats
    values: Floats  # (knots, splines)
    bends: Floats
    projection: Floats  # (splines, knots): from a function's values at the knots to coefficients

    @property
    def rank(self) -> int:
        return self.values.shape[1]

    def __call__(self, at: Floats, slope: bool = False) -> Floats:
        return spline_values(at, self.knots, self.values, self.bends, slope)

    def prior_factor(self, family: str, lengthscale: float) -> Floats:
        """A factor of a kernel's covariance in this basis, with unit variance in the sample."""
        if not self.rank:
            return np.empty((0, 0))
        gaps = np.abs(self.knots[:, None] - self.knots) / lengthscale
        kernel = _FAMILIES[family](gaps)
        variances, directions = np.linalg.eigh(self.projection @ kernel @ self.projection.T)
        keep = variances > 1e-7 * variances[-1]
        return np.asarray(directions[:, keep] * np.sqrt(variances[keep] / variances.sum()))


def fit_splines(column: Floats, weights: Floats, count: int) -> Splines:
    """Up to `count` splines for a column of about unit variance; none where it has two values."""
    from scipy.interpolate import CubicSpline

    distinct, inverse = np.unique(column.round(9), return_inverse=True)
    mass = np.bincount(inverse, weights) / weights.sum()
    knots = _place_knots(distinct, mass, count + 2)
    if len(knots) < 3:
        nothing = np.empty((2, 0))
        return Splines(np.arange(2.0), nothing, nothing, nothing.T)
    natural = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    bends = natural(knots, 2)
    # By parts, the integral of f'' g'' is the sum of g times the jumps of f's third derivative.
    roughness = np.diff(6 * natural.c[0], axis=0, prepend=0, append=0)
    cardinal = spline_values(distinct, knots, np.eye(len(knots)), bends)
    inner = (cardinal.T * mass) @ cardinal + np.eye(len(knots)) * SPLINE_RIDGE / len(column)
    root = np.linalg.cholesky(inner).T
    lines = root @ np.vander(knots, 2)
    curved = np.linalg.solve(root, np.linalg.qr(lines, mode="complete")[0][:, 2:])
    values = curved @ np.linalg.eigh(curved.T @ roughness @ curved)[1]
    return Splines(knots, values, bends @ values, values.T @ inner)


def _place_knots(distinct: Floats, mass: Floats, count: int) -> Floats:
    """Between equal spacing and equal counts, and on observed values so that none is stranded."""
    mass = np.minimum(mass, MOST_KNOT_MASS / count)
    ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
    bulk = np.ptp(np.interp(BULK, ranks, distinct))
    closest = CLOSEST_KNOTS * np.clip(bulk, 1e-3, 1.0)
    if len(distinct) > count:
        even = (distinct - distinct[0]) / np.ptp(distinct)
        position = even + KNOTS_BY_RANK * (ranks - even)
        wanted = np.linspace(position[0], position[-1], count)
        nearest = np.interp(wanted, position, np.arange(len(distinct))).round().astype(np.int64)
        distinct = distinct[np.unique(nearest)]
    return np.asarray(distinct[np.diff(distinct, prepend=-np.inf) > closest])
