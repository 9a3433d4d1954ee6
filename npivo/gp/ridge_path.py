"""Ridge regression from sums of products, with some columns left unpenalised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import LOG_VARIANCE_SD, PENALTIES

_COLLINEAR = 1e-11


def generalised_inverse(gram: Floats) -> Floats:
    """An inverse that ignores collinear columns, such as a full set of dummies."""
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    scaling = np.outer(norms, norms)
    return np.linalg.pinv(gram / scaling, _COLLINEAR, hermitian=True) / scaling


@dataclass(frozen=True)
class Evidence:
    """The penalty with the largest marginal likelihood, and what goes with it."""

    penalty: float
    deviance: float
    noise: float  # the residual variance, times the design effect

    @property
    def amplitude(self) -> float:
        """The prior variance of a coefficient."""
        return self.noise / self.penalty


class RidgePath:
    """All ridge regressions on columns with this Gram matrix, the first `penalised` shrunk."""

    def __init__(self, gram: Floats, penalised: int) -> None:
        self._shrunk, self._free = slice(penalised), slice(penalised, None)
        self._free_inverse = generalised_inverse(gram[self._free, self._free])
        self._free_rank = float(np.sum(self._free_inverse * gram[self._free, self._free]))
        loadings = self._free_inverse @ gram[self._free, self._shrunk]
        partialled = gram[self._shrunk, self._shrunk] - gram[self._shrunk, self._free] @ loadings
        values, vectors = np.linalg.eigh(partialled)
        self.values = np.maximum(values, 0.0)
        # Coefficients of the combinations that are orthogonal to each other and to the free columns
        self.directions = np.vstack([vectors, -loadings @ vectors])
        size = max(np.trace(gram[self._shrunk, self._shrunk]), 1e-30)
        self.grid = size * np.geomspace(*PENALTIES)

    def unpenalised(self, cross: Floats) -> Floats:
        """The coefficients of the regression on the free columns alone."""
        coefficients = np.zeros(cross.shape)
        coefficients[self._free] = self._free_inverse @ cross[self._free]
        return coefficients

    def solve(self, cross: Floats, penalty: float) -> Floats:
        """The coefficients, given the columns' products with the targets."""
        shrunk = self.directions / (self.values + penalty)
        return self.unpenalised(cross) + shrunk @ (self.directions.T @ cross)

    def held_out_loss(
        self, cross: Floats, other_gram: Floats, other_cross: Floats, penalties: Floats
    ) -> Floats:
        """Each penalty's squared error on other rows, less the squares of their targets."""
        base, projected = self.unpenalised(cross), self.directions.T @ cross
        gap = other_cross - other_gram @ base
        linear = np.sum(projected * (self.directions.T @ gap), axis=1)
        quadratic = (self.directions.T @ other_gram @ self.directions) * (projected @ projected.T)
        shrink = 1 / (self.values + penalties[:, None])
        constant = -np.sum(base * (other_cross + gap))
        return constant - 2 * shrink @ linear + np.sum(shrink @ quadratic * shrink, axis=1)

    def evidence(
        self, cross: Floats, squares: float, count: float, design_effect: float, diagonal: float
    ) -> Evidence:
        """Choose the penalty for one target, whose `count` rows are worth count / design_effect.

        `diagonal` is the kernel's typical value at zero distance.
        """
        projected = (self.directions.T @ cross) ** 2
        explained = cross @ self.unpenalised(cross)
        explained += np.sum(projected / (self.values + self.grid[:, None]), axis=1)
        spare = max(count / design_effect - self._free_rank, 1.0)
        noise = np.maximum(squares - explained, 1e-10 * squares) / spare
        surprise = np.log(noise / self.grid * diagonal * count / squares) / LOG_VARIANCE_SD
        deviance = spare * np.log(noise) + surprise**2
        deviance += np.sum(np.log1p(self.values / self.grid[:, None]), axis=1)
        best = deviance.argmin()
        return Evidence(float(self.grid[best]), float(deviance[best]), float(noise[best]))
