"""A quick look along each variable alone, which tells tuning where to start.

From a long lengthscale the likelihood cannot see a fast wave, and would never climb to it.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.constants import SCAN_EVIDENCE, SCAN_LENGTHSCALES, SCAN_RANGE, SCAN_SIGNALS, SCAN_WAVES

_BINS = 256  # of a column's ranks


def linear_coefficients(flat: Floats, targets: Floats, weights: Floats) -> Floats:
    """Weighted least squares on columns that may repeat each other."""
    weighted = flat.T * weights
    gram = weighted @ flat
    gram.flat[:: len(gram) + 1] += 1e-9 * weights.sum()
    return np.asarray(np.linalg.solve(gram, weighted @ targets))


def linear_residuals(flat: Floats, targets: Floats, weights: Floats) -> Floats:
    return targets - flat @ linear_coefficients(flat, targets, weights)


def screen(columns: Floats, residuals: Floats, weights: Floats) -> Floats:
    """For each column of residuals (rows, k), the lengthscale along each column: (k, columns).

    It is infinite where the residuals show no shape along that column.
    """
    frequencies = np.pi * np.arange(1, SCAN_WAVES + 1)
    spectra = np.exp(-((np.outer(SCAN_LENGTHSCALES, frequencies) / SCAN_RANGE) ** 2) / 4)
    signals = np.geomspace(*SCAN_SIGNALS)
    prior = signals[:, None, None] * spectra / spectra.sum(axis=1, keepdims=True)
    weighted = residuals * weights[:, None]
    found = np.full((residuals.shape[1], columns.shape[1]), np.inf)
    for at, column in enumerate(columns.T):
        # Cosines of the ranks are orthogonal, so each wave can be judged alone.
        values, inverse = np.unique(column, return_inverse=True)
        mass = np.bincount(inverse, weights)
        ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
        bins = (ranks * _BINS).astype(np.int64).clip(max=_BINS - 1)[inverse]
        waves = np.cos(np.outer((np.arange(_BINS) + 0.5) / _BINS, frequencies))
        usable = min(SCAN_WAVES, len(values) - 1)
        for target, scores in enumerate(weighted.T):
            sums = np.bincount(bins, scores, _BINS) @ waves
            spread = np.bincount(bins, scores**2 / weights, _BINS) @ waves**2
            squares = (sums**2 / (spread + 1e-300))[:usable]
            ratio = prior[..., :usable]
            evidence = (squares * ratio / (1 + ratio) - np.log1p(ratio)).sum(axis=2).max(axis=0) / 2
            if evidence.max() > SCAN_EVIDENCE + np.log(columns.shape[1]):
                found[target, at] = SCAN_LENGTHSCALES[evidence.argmax()]
    return found
