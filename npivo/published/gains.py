"""How the reference fit turns each half's moments into coefficients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from npivo.arrays import Floats
from npivo.published.ridge import Ridge

# Instruments that f could move by less than this share of the noise's variance are mostly
# stage I's own noise, and fade out of the pilot.
_INSTRUMENT_RIDGE = 0.3
_UNIDENTIFIED = 1e-3  # a treatment's response to its own instrument, which should be near 1


@dataclass(frozen=True)
class Solution:
    """coefficients = mean over halves of gains @ targets; `bias` is the covariance of its bias."""

    coefficients: Floats
    gains: Floats
    bias: Floats
    degrees_of_freedom: float


@dataclass(frozen=True)
class MomentSystem:
    """By half: the moments targets - crosses @ coefficients, of instruments with these grams."""

    grams: Floats
    crosses: Floats
    targets: Floats

    def whitening(self, prior: Floats, noise: float) -> Floats:
        """A matrix that makes the instruments that matter orthonormal."""
        values, vectors = _spectrum(self.grams.mean(axis=0), prior)
        return (vectors / np.sqrt(values + _INSTRUMENT_RIDGE * noise)).T

    def two_stage(self, prior: Floats, noise: float, penalised: int) -> tuple[Ridge, Floats]:
        """The normal equations of 2SLS on both halves, the first columns' penalty left open."""
        whitening = self.whitening(prior, noise)
        projected = whitening @ self.crosses.mean(axis=0)
        target = whitening @ self.targets.mean(axis=0)
        # The other columns are nearly collinear, and keep their small penalty.
        others = np.where(np.arange(len(prior)) < penalised, 0.0, noise / prior)
        return Ridge(projected.T @ projected + np.diag(others), penalised), target @ projected

    def solve(self, prior: Floats, noise: float, treatments: slice) -> Solution:
        """A pilot by penalised 2SLS, then one step on each half's own moments.

        With so many instruments the pilot leans towards least squares. The step does not, since its
        weights never see the half's own treatments; and it is scaled so that the pilot's error in
        the treatments' linear terms cancels exactly.
        """
        identity, cross = np.eye(len(prior)), self.crosses.mean(axis=0)
        whitening, spread = self.whitening(prior, noise), np.sqrt(prior)
        left, singular, right = linalg.svd(whitening @ cross * spread, lapack_driver="gesvd")
        pilot = (
            (spread[:, None] * right.T * (singular / (singular**2 + noise))) @ left.T @ whitening
        )

        spectra = [_spectrum(gram, prior) for gram in self.grams]
        steps = np.stack(
            [vectors / (values + 2 * noise) @ vectors.T for values, vectors in spectra]
        )
        response = np.mean(steps @ self.crosses[:, :, treatments], axis=0)
        own = response[treatments]
        inverse = np.linalg.solve(own.T @ own + _UNIDENTIFIED**2 * np.eye(len(own)), own.T)
        steps += (identity[:, treatments] - response) @ inverse @ steps[:, treatments]

        gains = steps + (identity - np.mean(steps @ self.crosses, axis=0)) @ pilot
        resolution = np.mean(gains @ self.crosses, axis=0)
        missed = (identity - resolution) * spread
        coefficients = np.einsum("hij,hj->i", gains, self.targets) / 2
        return Solution(coefficients, gains, missed @ missed.T, float(np.trace(resolution)))


def _spectrum(gram: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and vectors of the Gram matrix, where the prior is the unit of length."""
    spread = np.sqrt(prior)
    values, vectors = np.linalg.eigh(gram * np.outer(spread, spread))
    return np.maximum(values, 1e-14 * values.max()), spread[:, None] * vectors
