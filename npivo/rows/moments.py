"""The covariance of a sum of scores, built from consecutive stretches of rows.

A stretch knows its own second moments and keeps just enough of its two ends to add the products
that cross into its neighbours. So blocks, runs of blocks and partitions all join in the same way,
and no array has a row for every cluster. Clustered rows must come in the order of their clusters.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.rows.block import Block
from npivo.rows.dependence import Dependence


@dataclass(frozen=True)
class Stretch:
    """Sums of u = weight * (scores - shift, 1). The last column lets the mean be removed later."""

    total: Floats
    products: Floats  # its symmetric part is the sum of u_i u_j' over the dependent pairs
    head: Floats  # the first `maxlags` rows of u, or the sum over the first cluster
    tail: Floats
    first_cluster: int = 0
    last_cluster: int = 0


@dataclass(frozen=True)
class ScoreMoments:
    """One calculation of `Rows.score_moments`."""

    scores: Callable[[Block], Floats]
    dependence: Dependence
    shift: Floats  # near the scores' mean, so that removing the mean cancels no digits

    @classmethod
    def starting_at(
        cls, first_rows: Block, scores: Callable[[Block], Floats], dependence: Dependence
    ) -> ScoreMoments:
        return cls(scores, dependence, np.median(scores(first_rows), axis=0))

    def shifted(self, block: Block) -> Floats:
        u = np.ones((len(block), len(self.shift) + 1))
        np.subtract(self.scores(block), self.shift, out=u[:, :-1])
        return u

    def of_block(self, block: Block) -> Stretch:
        u = self.shifted(block)
        u *= block.weights[:, None]
        total = u.sum(axis=0)
        if self.dependence.cov_type == "cluster":
            clusters, sums = _sums_by_cluster(u, self.dependence.codes(block))
            ends = clusters[0], clusters[-1]
            return Stretch(total, sums.T @ sums, sums[:1].copy(), sums[-1:].copy(), *ends)
        lags = self.dependence.maxlags
        if not lags:
            return Stretch(total, u.T @ u, np.empty(0), np.empty(0))
        products = u.T @ (2 * _bartlett_filter(u, lags) - u)
        return Stretch(total, products, u[:lags].copy(), u[-lags:].copy())

    def join(self, left: Stretch, right: Stretch) -> Stretch:
        products = left.products + right.products
        head, tail = left.head, right.tail
        if self.dependence.cov_type == "cluster":
            if left.last_cluster == right.first_cluster:
                products += 2 * left.tail.T * right.head
                if left.first_cluster == left.last_cluster:
                    head = left.head + right.head
                if right.first_cluster == right.last_cluster:
                    tail = left.tail + right.tail
        elif lags := self.dependence.maxlags:
            padded = np.vstack([left.tail, np.zeros_like(right.head)])
            products += 2 * right.head.T @ _bartlett_filter(padded, lags)[len(left.tail) :]
            head = np.vstack([left.head, right.head])[:lags]
            tail = np.vstack([left.tail, right.tail])[-lags:]
        total = left.total + right.total
        return Stretch(total, products, head, tail, left.first_cluster, right.last_cluster)

    def finish(self, whole: Stretch) -> tuple[Floats, Floats]:
        weight = whole.total[-1]
        mean = whole.total[:-1] / weight
        half_centred = whole.products[:-1] - np.outer(mean, whole.products[-1])
        centred = half_centred[:, :-1] - np.outer(half_centred[:, -1], mean)
        covariance = (centred + centred.T) / 2 * self.dependence.centring_factor
        return whole.total[:-1] + weight * self.shift, covariance


def _sums_by_cluster(u: Floats, sorted_clusters: Integers) -> tuple[Integers, Floats]:
    starts = np.flatnonzero(np.diff(sorted_clusters, prepend=-1))
    return sorted_clusters[starts], np.add.reduceat(u, starts)


def _bartlett_filter(u: Floats, lags: int) -> Floats:
    """Row t is the sum over l = 0..lags of (1 - l / (lags + 1)) u[t - l], by running sums."""
    once = np.cumsum(u, axis=0)
    twice = np.cumsum(once, axis=0) / (lags + 1)
    once[1:] -= twice[:-1]
    once[lags + 2 :] += twice[: -lags - 2]
    return once
