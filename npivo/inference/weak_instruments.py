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


def _if_weak(weakness: Floats | None) -> Floats:
    if weakness is None:
        return np.zeros((2, 1))
    return np.asarray(weakness.T * (weakness[:, 1] > 1 / AMPLE_F))


def quadratic_arms(
    variance: Floats, linear: Floats, square: Floats, critical: Floats | float
) -> Floats:
    """How far below and above an estimate t^2 <= critical^2 (V + 2 t C + t^2 D) holds, t below."""
    variance, linear, square = (critical**2 * each for each in (variance, linear, square))
    bounded = square < 1
    room = np.where(bounded, 1 - square, 1.0)
    margin = np.where(bounded, np.sqrt(linear**2 + room * variance) / room, np.inf)
    return np.array([margin + linear / room, margin - linear / room])


def weak_arms(variance: Floats, weakness: Floats | None, critical: Floats | float) -> Floats:
    """Where the first stage itself does not pass, the values that do run to infinity (Dufour 1997).

    The arms then stop where the error would have to be `LARGEST_ERROR` times the residual.
    """
    linear, square = _if_weak(weakness)
    farthest = variance * np.maximum(LARGEST_ERROR**2 / square.clip(1e-100), critical**2)
    return np.minimum(quadratic_arms(variance, linear, square, critical), np.sqrt(farthest))


def limits(effects: Effects, critical: Floats) -> tuple[Floats, Floats]:
    """The least interval around the values that pass."""
    below, above = weak_arms(np.diag(effects.covariance).clip(0), effects.weakness, critical)
    return effects.estimates - below, effects.estimates + above


def statistics(effects: Effects, null: float = 0.0) -> Floats:
    """For effects of `null`."""
    (linear, square), estimates = _if_weak(effects.weakness), effects.estimates - null
    variance = np.diag(effects.covariance).clip(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return estimates / np.sqrt(variance + 2 * estimates * linear + estimates**2 * square)
