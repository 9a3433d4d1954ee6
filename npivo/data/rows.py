"""Encoded rows, and the few operations on them that every estimator is written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

import numpy as np

from npivo.arrays import Floats, Integers, Mask

CovType = Literal["HC0", "HC1", "cluster", "HAC"]

_LEAST_SEEN = 0.01


@dataclass(frozen=True)
class Block:
    """Some rows, encoded as `Variable` describes. A role with no variables has no columns."""

    y: Floats  # (rows,)
    x: Floats  # (rows, columns), as are z, o and linear
    z: Floats
    o: Floats
    linear: Floats
    absorbed: Integers  # (rows, factors): level codes of the factors among the linear controls
    weights: Floats  # (rows,), positive, with mean 1 over the whole sample
    group: Integers | None = None  # (rows,): codes of the groups that `Dataset.groups` made
    cluster: Integers | None = None  # (rows,): codes of the clusters, where errors are clustered
    # (rows, factors): what each level's effect is multiplied by, where some factor has slopes
    loadings: Floats | None = None
    # With several ways of clustering, column k - 1 numbers the clusters that cross the ways in the
    # binary digits of k. `cluster` is then the way that has the fewest.
    ways: Integers | None = None

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def level_loadings(self) -> Floats:
        return np.ones(self.absorbed.shape) if self.loadings is None else self.loadings

    @property
    def clusterings(self) -> Integers:
        """(rows, ways): the codes of the clusters in each way."""
        assert self.cluster is not None
        return (
            self.cluster[:, None]
            if self.ways is None
            else self.ways[:, _single(self.ways.shape[1])]
        )

    def take(self, rows: slice | Integers | Mask) -> Block:
        return Block(**{name: part[rows] for name, part in vars(self).items() if part is not None})


def _single(crossings: int) -> Integers:
    """The places of the ways themselves, among their crossings."""
    return 2 ** np.arange(crossings.bit_length()) - 1


def concatenate(blocks: Sequence[Block]) -> Block:
    """The rows of all the blocks, in order."""
    names = [name for name, part in vars(blocks[0]).items() if part is not None]
    return Block(**{name: np.concatenate([vars(each)[name] for each in blocks]) for name in names})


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
        return tuple(self.ways[at] for at in _single(len(self.ways))) or (self.clusters,)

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


def satterthwaite(squares: Floats | float, cubes: Floats | float) -> Floats:
    """The degrees of freedom of a variance from clusters, given those sums of their shares."""
    spread = np.maximum(squares - 2 * cubes + squares**2, 1e-12)
    return np.maximum((1 - squares) ** 2 / spread, 1.0)


def unshrinking(squares: Floats | float) -> Floats:
    """Where one cluster has nearly all of the weight, the others show too little to scale up."""
    return 1 / np.maximum(1 - squares, _LEAST_SEEN)


Summand = Callable[[Block], tuple[Floats, ...]]


class Summable(Protocol):
    @property
    def count(self) -> float:
        """The total weight."""

    def sum(self, summand: Summand) -> tuple[Floats, ...]:
        """Add up each of the summand's arrays over all blocks. The summand applies the weights."""


class Rows(Summable, Protocol):
    """A sample, in memory or in Dask. Results never depend on the number of threads.

    The functions passed in must be picklable and safe to run on several blocks at once.
    """

    @property
    def count(self) -> int: ...

    @property
    def dependence(self) -> Dependence: ...

    def under(self, dependence: Dependence) -> Self:
        """The same rows and clusters."""

    def score_moments(self, scores: Callable[[Block], Floats]) -> tuple[Floats, Floats]:
        """The sum of the rows' scores (k,), and its covariance (k, k) under `dependence`.

        `scores` gives (rows, k) values without weights; these are applied here. The covariance is
        that of the scores less their weighted mean. It has the `centring_factor`, but no
        correction for fitted parameters, which only the caller knows.
        """

    def sample(self, size: int, seed: int) -> Block:
        """About `size` rows, or all where there are no more, in an order set by their contents.

        The choice depends on neither the rows' order, their partitions nor their units. Rare levels
        are oversampled and their weights reduced to match; the weights have mean 1. Copies of
        a row are adjacent; those within one cluster are taken or left together.
        """
