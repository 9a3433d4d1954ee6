"""Low-rank Gaussian kernels over chosen columns: the pieces that every regression here adds up."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo._compiled.gram import gaussian_gram
from npivo._compiled.pivoting import pivoted_landmarks
from npivo.arrays import Floats, Integers, Mask
from npivo.constants import LEAST_TOLERANCE, LUCK_OFFSET, MOST_TOLERANCE
from npivo.gp.algebra import inverse_factor

_JITTER = 1e-9


@dataclass(frozen=True)
class Bumps:
    """The Gaussian kernel between rows and landmarks, on some columns of a table of points."""

    columns: Integers
    lengthscales: Floats
    landmarks: Floats

    @property
    def rank(self) -> int:
        return len(self.landmarks)

    @property
    def scaled_landmarks(self) -> Floats:
        return self.landmarks / self.lengthscales

    def scaled(self, points: Floats) -> Floats:
        return points.take(self.columns, axis=1) / self.lengthscales

    def __call__(self, points: Floats, out: Floats | None = None) -> Floats:
        return gaussian_gram(self.scaled(points), self.scaled_landmarks, out)

    def landmark_gram(self) -> Floats:
        return gaussian_gram(self.scaled_landmarks, self.scaled_landmarks)

    def whitener(self) -> Floats:
        """T such that (bumps @ T) has the kernel as its covariance under N(0, I) coefficients."""
        gram = self.landmark_gram()
        gram.flat[:: self.rank + 1] += _JITTER
        return inverse_factor(gram)

    def restricted(self, keep: Mask) -> Bumps:
        """The factor of this product kernel that lies along some of its columns."""
        return Bumps(self.columns[keep], self.lengthscales[keep], self.landmarks[:, keep])

    def relocated(self, points: Floats, max_rank: int, tolerance: float, luck: Floats) -> Bumps:
        """The same kernel, on landmarks chosen among these points."""
        tolerance = min(max(tolerance, LEAST_TOLERANCE), MOST_TOLERANCE)
        chosen = pivoted_landmarks(self.scaled(points), max_rank, tolerance, luck)
        return replace(self, landmarks=points[np.ix_(chosen, self.columns)])


def unplaced_bumps(columns: Integers, lengthscales: Floats | float) -> Bumps:
    """A kernel that has no landmarks yet."""
    return Bumps(columns, np.ones(len(columns)) * lengthscales, np.empty((0, len(columns))))


def landmark_luck(rows: int, seed: int) -> Floats:
    """Random weights for pivoting. The largest residual is always an outlier's; with these, rows
    are picked about in proportion to their residuals, so landmarks go where the data are."""
    return 1 / (LUCK_OFFSET + np.random.default_rng(seed).exponential(size=rows))


@dataclass(frozen=True)
class KernelTerm:
    """One summand of a regression: a kernel, times one column of the points if there is one.

    `amplitude` is its prior variance over the noise's. Columns with equal `owners` are one
    variable, and share a lengthscale.
    """

    name: str
    bumps: Bumps
    owners: Integers
    max_rank: int
    amplitude: float = 1.0
    multiplier: int | None = None

    def __call__(self, points: Floats, out: Floats | None = None) -> Floats:
        values = self.bumps(points, out)
        if self.multiplier is not None:
            values *= points[:, self.multiplier, None]
        return values

    def restricted(self, keep: Mask) -> KernelTerm:
        return replace(self, bumps=self.bumps.restricted(keep), owners=self.owners[keep])

    def prior_factor(self) -> Floats:
        return np.sqrt(self.amplitude) * self.bumps.whitener()

    def relocated(
        self, points: Floats, luck: Floats, rows: float, growth: float = 1.0
    ) -> KernelTerm:
        """With as many landmarks as this many rows can tell from noise, up to the term's limit."""
        tolerance = 1 / (self.amplitude * rows)
        rank = round(self.max_rank * growth)
        return replace(self, bumps=self.bumps.relocated(points, rank, tolerance, luck))
