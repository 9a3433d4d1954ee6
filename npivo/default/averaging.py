"""Whether a shape in the outcome belongs to f or to confounding, weighed over many priors.

A block of f's columns has a mirror: the same columns less their mean given (Z, O). Whatever the
mirror explains is confounding that looks like that part of f, and only the instruments can tell
the two apart. Where they cannot, both readings keep their weight.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import COARSE_DIRECTIONS, COINCIDENCE


@dataclass(frozen=True)
class Catalogue:
    """Priors for a block: each shape (a factor of a covariance) at each amplitude."""

    shapes: list[Floats]
    amplitudes: Floats
    log_prior: Floats  # (shapes, amplitudes)


def average_priors(gram: Floats, noise: float, real: Catalogue, mirror: Catalogue) -> Floats:
    """A factor of the one prior whose posterior mean is the average over both catalogues.

    `gram` has the block, its mirror and the outcome, with all other columns integrated out.
    """
    width = len(gram) // 2
    f, d = slice(width), slice(width, -1)

    # Given f's coefficients, the mirror's have covariance `given` and mean `base - pull @ theta`.
    covariances, penalties, reaches = [], [], []
    for shape, log_prior in zip(mirror.shapes, mirror.log_prior, strict=True):
        directions, variances, penalty = _posteriors(shape, gram[None, d, d], mirror.amplitudes)
        possible = np.isfinite(log_prior)
        covariances.append((directions * variances[0, possible, None]) @ directions[0].T)
        penalties.append((penalty[0] - log_prior)[possible])
        reaches.append(_reach(shape, mirror.amplitudes, gram[f, f])[possible])
    given = np.concatenate(covariances)
    pull, base = given @ gram[d, f], given @ gram[d, -1]
    information, score = gram[f, f] - gram[f, d] @ pull, gram[f, -1] - base @ gram[d, f]
    mirror_evidence = base @ gram[d, -1] / (2 * noise) - np.concatenate(penalties)

    options, evidences = [], []
    for shape, log_prior in zip(real.shapes, real.log_prior, strict=True):
        directions, variances, penalty = _posteriors(shape, information, real.amplitudes)
        scores = score[:, None] @ directions
        fit = (variances * scores**2).sum(axis=2) / (2 * noise)
        overlap = np.concatenate(reaches) @ _reach(shape, real.amplitudes, gram[f, f]).T
        evidences.append(
            mirror_evidence[:, None] + fit - penalty + log_prior - COINCIDENCE * overlap
        )
        options.append((directions, variances))
    weights = np.exp(np.array(evidences) - np.max(evidences))  # (shapes, mirror priors, amplitudes)
    weights /= weights.sum()

    within = sum(
        (directions * (weight[:, None] @ variances)) @ directions.swapaxes(1, 2)
        for (directions, variances), weight in zip(options, weights, strict=True)
    )
    lift = np.concatenate([np.broadcast_to(np.eye(width), pull.shape), -pull], axis=1)
    covariance = (lift @ within @ lift.swapaxes(1, 2)).sum(axis=0)
    covariance[width:, width:] += np.tensordot(weights.sum(axis=(0, 2)), given, 1)
    return _equivalent_prior(covariance, gram[:-1, :-1])


def _posteriors(
    shape: Floats, information: Floats, amplitudes: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each of a stack of information matrices: the posterior's principal directions, their
    variances at each amplitude, and the evidence's penalty for complexity at each amplitude."""
    values, rotation = np.linalg.eigh(shape.T @ information @ shape)
    signal = amplitudes[:, None] * values.clip(0)[:, None]
    return shape @ rotation, amplitudes[:, None] / (1 + signal), np.log1p(signal).sum(axis=2) / 2


def _reach(shape: Floats, amplitudes: Floats, information: Floats) -> Floats:
    """(amplitudes, columns): from 0 to 1, how free each prior leaves each coefficient."""
    signal = np.outer(amplitudes, (shape**2).sum(axis=1) * np.diagonal(information).clip(0))
    return np.asarray(signal / (1 + signal) * (np.arange(len(shape)) >= COARSE_DIRECTIONS))


def _equivalent_prior(covariance: Floats, information: Floats) -> Floats:
    """A factor L for which (inverse(L L') + information) has `covariance` as its inverse."""
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(variances.clip(0))
    learnt, rotation = np.linalg.eigh(root.T @ information @ root)
    return np.asarray(root @ rotation / np.sqrt((1 - learnt).clip(1e-10)))
