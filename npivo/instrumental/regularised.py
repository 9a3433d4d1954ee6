"""Two-stage least squares under a prior, on sums of products of columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.gp.algebra import posterior_factor


@dataclass(frozen=True)
class RegularisedIV:
    """2SLS of `regressors` on `instruments`, under a N(0, noise I) prior on the coefficients."""

    gram: Floats
    regressors: Floats  # (design's columns, k)
    instruments: Floats  # whitened
    relevance: Floats  # the instruments' products with the regressors
    root: Floats  # of the posterior covariance over the noise

    @classmethod
    def of(cls, gram: Floats, regressors: Floats, instruments: Floats) -> RegularisedIV:
        products = instruments.T @ gram
        # The ridge keeps faint instruments, which are related to x only by chance, from counting.
        whitener = posterior_factor(products @ instruments)
        relevance = whitener.T @ (products @ regressors)
        root = posterior_factor(relevance.T @ relevance)
        return cls(gram, regressors, instruments @ whitener, relevance, root)

    @property
    def freedom(self) -> float:
        return float(len(self.root) - np.sum(self.root**2))

    @property
    def gain(self) -> Floats:
        """From the instruments' products with a target to the regressors' coefficients."""
        return self.root @ (self.root.T @ self.relevance.T)

    def residual(self, target: Floats) -> Floats:
        scores = self.relevance.T @ (self.instruments.T @ (self.gram @ target))
        return target - self.regressors @ (self.root @ (self.root.T @ scores))

    def unexplained(self, variables: Floats) -> Floats:
        """Less their regression on the instruments."""
        return variables - self.instruments @ (self.instruments.T @ (self.gram @ variables))

    def representer(self, wanted: Floats) -> Floats:
        """The function of the instruments whose products with the regressors are near `wanted`,
        at the best trade of its variance against the bias that the difference allows."""
        return self.instruments @ (self.relevance @ (self.root @ (self.root.T @ wanted)))
