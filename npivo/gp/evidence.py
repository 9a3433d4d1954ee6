"""The marginal likelihood of a ridge regression, and Newton's method on its log-parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats, Mask
from npivo.constants import (
    AMPLITUDE_STEPS,
    GREAT_GAIN,
    LEAST_FREE_SHARE,
    LENGTH_COST,
    LOG_AMPLITUDE_MEAN,
    LOG_AMPLITUDE_SD,
    NEGLIGIBLE_GAIN,
    ROUGHNESS_COST,
)
from npivo.gp.algebra import posterior_factor

_LOG_LIMIT = np.log(1e7)
_SMALLEST_NOISE = 1e-7  # of the target's variance, so that an exact relation stays solvable
_LONGEST_STEP = 2.0

# The log marginal likelihood, its gradient, and a positive definite stand-in for minus its Hessian.
Derivatives = tuple[float, Floats, Floats]


@dataclass(frozen=True)
class Ridge:
    """A regression whose coefficients have the prior N(0, noise I), with the noise profiled out."""

    coefficients: Floats
    root: Floats  # a factor of `covariance`
    noise: float
    log_evidence: float
    rows: float

    def covariance(self, span: slice = slice(None)) -> Floats:
        """Of some coefficients' posterior, over the noise."""
        return np.asarray(self.root[span] @ self.root[span].T)

    def degrees_of_freedom(self, span: slice) -> float:
        return float(len(self.root[span]) - np.einsum("ij,ij", self.root[span], self.root[span]))

    def log_bayes_factor(self, span: slice) -> float:
        """The evidence for some coefficients against their being zero (Savage and Dickey)."""
        root = self._precision_root(span)
        size = np.sum((self.coefficients[span] @ root) ** 2) / self.noise
        return float(size / 2 - np.log(np.diagonal(root)).sum())

    def _precision_root(self, span: slice) -> Floats:
        # Rounding can leave a block of the covariance just short of positive.
        return posterior_factor(self.covariance(span) * 1e13) * 10**6.5

    def without(self, span: slice) -> Ridge:
        """The posterior given that some coefficients are zero; the noise stays as it is."""
        root = self._precision_root(span)
        fixed = self.root[span].T @ root  # orthonormal: the directions that no longer vary
        link = self.root @ fixed
        coefficients = self.coefficients - link @ (self.coefficients[span] @ root)
        return replace(self, coefficients=coefficients, root=self.root - link @ fixed.T)

    def amplitude_gradient(self, span: slice) -> float:
        size = self.coefficients[span] @ self.coefficients[span]
        return float(size / self.noise - self.degrees_of_freedom(span)) / 2

    def average_information(self, inner: Floats, cross: Floats, outcome: Floats) -> Floats:
        """Gilmour, Thompson and Cullis's (1995) curvature, from one direction q a parameter.

        The arguments are the weighted products q'q, features'q and residuals'q.
        """
        explained = self.root.T @ cross
        projected = inner - explained.T @ explained
        return (projected - np.outer(outcome, outcome) / (self.rows * self.noise)) / (
            2 * self.noise
        )


def left_over(rows: float, unshrunk: float) -> float:
    """The rows that remain to measure the noise, once the unshrunk columns have used theirs."""
    return max(rows - unshrunk, rows * LEAST_FREE_SHARE)


def solve_ridge(gram: Floats, rows: float) -> Ridge:
    """`gram` holds the weighted products of the features and, last, the target."""
    factor = posterior_factor(gram[:-1, :-1])
    projected = gram[-1, :-1] @ factor
    left = max(gram[-1, -1] - projected @ projected, 0.0) + _SMALLEST_NOISE * gram[-1, -1] + 1e-300
    log_evidence = np.log(np.diagonal(factor)).sum() - rows * np.log(left) / 2
    return Ridge(factor @ projected, factor, left / rows, float(log_evidence), rows)


def log_prior(logs: Floats, is_amplitude: Mask) -> tuple[float, Floats, Floats]:
    """The prior on log parameters, its gradient and minus its second derivatives.

    A lengthscale pays for its inverse, as a lasso would, so that a variable without evidence is
    switched off rather than fitted to noise.
    """
    distance = (logs - LOG_AMPLITUDE_MEAN) / LOG_AMPLITUDE_SD
    roughness = ROUGHNESS_COST * np.exp(-logs)
    value = np.where(is_amplitude, -(distance**2) / 2, -roughness - LENGTH_COST * logs)
    gradient = np.where(is_amplitude, -distance / LOG_AMPLITUDE_SD, roughness - LENGTH_COST)
    return (float(value.sum()), gradient, np.where(is_amplitude, LOG_AMPLITUDE_SD**-2, roughness))


def climb(
    derivatives: Callable[[Floats], Derivatives],
    start: Floats,
    is_amplitude: Mask,
    steps: int,
    lowest: Floats | float = -np.inf,
) -> tuple[Floats, float]:
    """Maximise a likelihood times the prior. Also gives the gain that another step promises."""
    start = np.maximum(start, lowest)
    best, best_value, trial = start, -np.inf, start
    step, gain = np.zeros_like(start), np.inf
    for taken in range(1, 2 * steps + 1):
        value, gradient, curvature = derivatives(trial)
        prior_value, prior_gradient, prior_curvature = log_prior(trial, is_amplitude)
        if value + prior_value < best_value:
            step, gain = step / 3, gain / 3
        else:
            best, best_value = trial, value + prior_value
            free = (best > lowest) | (gradient + prior_gradient > 0)
            gradient, prior_gradient = gradient * free, prior_gradient * free
            curvature = curvature * np.outer(free, free)
            # In logarithms a parameter that fades out has a curvature equal to its gradient.
            damping = prior_curvature + 0.1 + np.minimum(np.abs(gradient), 4) / 2
            step = np.asarray(
                np.linalg.solve(curvature + np.diag(damping), gradient + prior_gradient)
            )
            gain = float(step @ (gradient + prior_gradient)) / 2
            longest = np.where(is_amplitude, _LONGEST_STEP, _LONGEST_STEP / 2.5)
            for _ in range(2):
                # Damping only what overshoots lets the other parameters take their full step.
                excess = np.maximum(np.abs(step) / longest, 1.0)
                damping = damping + (excess - 1) * (damping + 0.3 * np.diagonal(curvature))
                step = np.asarray(
                    np.linalg.solve(curvature + np.diag(damping), gradient + prior_gradient)
                )
            step = step / max(1.0, (np.abs(step) / longest).max(initial=0.0))
        trial = np.clip(best + step, lowest, _LOG_LIMIT)
        if gain < NEGLIGIBLE_GAIN:
            return trial, gain
        if taken >= steps and gain < GREAT_GAIN:
            break
    return best + (trial - best) / 2, gain


def tune_amplitudes(gram: Floats, rows: float, blocks: list[slice], amplitudes: Floats) -> Floats:
    """Better amplitudes for some blocks of a whitened `gram`, which includes the present ones."""
    start = np.log(amplitudes)
    member = np.zeros((len(gram), len(blocks)))
    for index, span in enumerate(blocks):
        member[span, index] = 1

    def derivatives(logs: Floats) -> Derivatives:
        scale = np.exp(member @ (logs - start) / 2)
        scaled = gram * scale * scale[:, None]
        ridge = solve_ridge(scaled, rows)
        parts = member[:-1] * ridge.coefficients[:, None]
        cross = scaled[:-1, :-1] @ parts
        curvature = ridge.average_information(parts.T @ cross, cross, ridge.coefficients @ parts)
        gradient = np.array([ridge.amplitude_gradient(span) for span in blocks])
        return ridge.log_evidence, gradient, curvature

    return np.exp(climb(derivatives, start, np.ones(len(start), dtype=bool), AMPLITUDE_STEPS)[0])
