"""Which rows' errors may be correlated, and what that costs in degrees of freedom."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import LEAST_SEEN_BY_CLUSTERS
from npivo.rows.block import Block, single_ways

CovType = Literal["HC0", "HC1", "cluster", "HAC"]


@dataclass(frozen=True)
class Dependence:
    """Which rows' errors may be correlated."""

    cov_type: CovType = "HC1"
    clusters: int = 0  # in the way that has the fewest
    maxlags: int = 0
    # Where the clusters count unevenly: the sums of their shares squared and cubed.
    lopsided: tuple[float, float] | None = None
    ways: tuple[int, ...] = ()  # the number of clusters in each column of `Block.ways`
    shrinking: float = 1.0  # of the variance, by fixed effects that share the clusters' shocks
    way: int | None = None  # the one column of those by which this clusters
    guarded: bool = True  # no variance is below what any one way of clustering gives

    @property
    def conventional(self) -> Dependence:
        """As fixest and Stata take it, with no regard for how the clusters differ."""
        return replace(self, lopsided=None, shrinking=1.0, guarded=False)

    @property
    def counts(self) -> tuple[int, ...]:
        """Of the clusters, in each way."""
        return tuple(self.ways[at] for at in single_ways(len(self.ways))) or (self.clusters,)

    def codes(self, block: Block) -> Integers:
        codes = block.cluster if self.way is None or block.ways is None else block.ways[:, self.way]
        assert codes is not None
        return codes

    @property
    def squares(self) -> float:
        """Of the clusters' shares, summed: 1 / G for G even ones."""
        return self.lopsided[0] if self.lopsided else 1 / self.clusters

    @property
    def df(self) -> float:
        """Of the t distribution: the clusters less one, or Satterthwaite's for lopsided ones."""
        if self.lopsided:
            return min(float(satterthwaite(*self.lopsided)), self.clusters - 1.0)
        return self.clusters - 1.0 if self.cov_type == "cluster" else np.inf

    @property
    def centring_factor(self) -> float:
        """Undoes the shrinking of clusters' sums by their mean: G / (G - 1) for G even ones."""
        if self.cov_type != "cluster":
            return 1.0
        return float(unshrinking(self.squares)) * self.shrinking

    def small_sample_factor(self, rows: int, parameters: float) -> float:
        """Stata's factors on a covariance of scores, for the shrinking of residuals by a fit."""
        numerator = rows - (self.cov_type == "cluster")
        return 1.0 if self.cov_type == "HC0" else numerator / max(rows - parameters, 1.0)


INDEPENDENT = Dependence()


def satterthwaite(squares: Floats | float, cubes: Floats | float) -> Floats:
    """The degrees of freedom of a variance from clusters, given those sums of their shares."""
    spread = np.maximum(squares - 2 * cubes + squares**2, 1e-12)
    return np.maximum((1 - squares) ** 2 / spread, 1.0)


def unshrinking(squares: Floats | float) -> Floats:
    """Where one cluster has nearly all of the weight, the others show too little to scale up."""
    return 1 / np.maximum(1 - squares, LEAST_SEEN_BY_CLUSTERS)
