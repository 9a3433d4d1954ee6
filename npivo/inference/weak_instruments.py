"""Intervals and tests that hold however weak an effect's instruments are.

With a weak first stage, the residuals at the estimate understate the noise at the truth. Anderson
and Rubin (1949) measure it at each value that is tested. Each effect has one moment, so the values
that pass solve a quadratic (Fieller 1954), and other treatments count only as they bear on it.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats, Mask
from npivo.constants import AMPLE_F, LARGEST_ERROR
from npivo.diagnostics.records import Effects


def is_weak(effects: Effects) -> Mask:
    if effects.weakness is None:
        return np.zeros(len(effects.estimates), bool)
    return effects.weakness[:, 1] > 1 / AMPLE_F


def _variance_terms(effects: Effects) -> tuple[Floats, Floats, Floats]:
    weakness = np.zeros((1, 2)) if effects.weakness is None else effects.weakness
    linear, square = weakness.T * is_weak(effects)
    return np.diag(effects.covariance).clip(0), linear, square


def limits(effects: Effects, critical: Floats) -> tuple[Floats, Floats]:
    """The least interval around the values that pass.

    Where the first stage itself does not pass, those run to infinity (Dufour 1997). The interval
    then stops where the error would have to be `LARGEST_ERROR` times the estimate's residual.
    """
    variance, linear, square = (critical**2 * each for each in _variance_terms(effects))
    bounded = square < 1
    room = np.where(bounded, 1 - square, 1.0)
    margin = np.where(bounded, np.sqrt(linear**2 + room * variance) / room, np.inf)
    farthest = np.sqrt(variance * np.maximum(LARGEST_ERROR**2 / square.clip(1e-100), 1))
    below, above = (np.minimum(margin + side * linear / room, farthest) for side in (1, -1))
    return effects.estimates - below, effects.estimates + above


def statistics(effects: Effects) -> Floats:
    """For effects of zero."""
    (variance, linear, square), estimates = _variance_terms(effects), effects.estimates
    with np.errstate(divide="ignore", invalid="ignore"):
        return estimates / np.sqrt(variance + 2 * estimates * linear + estimates**2 * square)
