"""A sum of plane waves whose directions are learnt (Lazaro-Gredilla et al. 2010).

Landmarks must fill every dimension that a surface spans. A few learnt waves need only follow the
directions in which it bends, so they reach smooth surfaces and products in many columns.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo._compiled.cosine import cosine
from npivo._compiled.waves import descend
from npivo.arrays import Floats, Mask
from npivo.constants import (
    AMPLITUDE_PRICE,
    COSINE_BATCH_ROWS,
    COSINE_RATE,
    COSINE_STEPS,
    COSINES,
    FREQUENCY_PRICE,
    NEGLIGIBLE_SQUARE,
    PROMISING_T,
    TRIAL_SHARE,
)


@dataclass(frozen=True)
class Cosines:
    frequencies: Floats  # (inputs, waves)
    phases: Floats
    freedom: float = 0.0  # the frequencies that training left away from zero

    @classmethod
    def none(cls, inputs: int) -> Cosines:
        return cls(np.empty((inputs, 0)), np.empty(0))

    def __call__(self, inputs: Floats) -> Floats:
        return cosine(inputs @ self.frequencies + self.phases)


def learn_cosines(
    inputs: Floats, target: Floats, weights: Floats, held_out: Mask
) -> tuple[Cosines, Floats]:
    """The waves and their amplitudes, from rows in random order.

    The inputs are standardised, and the weights add up to the independent rows that they are worth.
    There are no waves if the held-out rows show no sign of a surface.
    """
    width, scale = inputs.shape[1], np.sqrt(np.average(target**2, weights=weights)) + 1e-300
    design = np.column_stack([inputs, np.ones(len(inputs))]).astype(np.float32, order="C")
    target, worth = (target / scale).astype(np.float32), float(weights[~held_out].sum())
    count = int(np.sum(~held_out))
    batches = max(count // COSINE_BATCH_ROWS, 1)
    shares = (weights[~held_out] * batches / worth).astype(np.float32)
    rng, state = np.random.default_rng(0), np.zeros((3, width + 2, COSINES), np.float32)
    angles, frequencies, amplitudes = state[0, :-1], state[0, :-2], state[0, -1]
    angles[-1] = rng.uniform(0, 2 * np.pi, COSINES)
    frequencies[:] = rng.normal(size=(width, COSINES)) / np.sqrt(width)
    edges = np.arange(batches + 1) * count // batches
    train = partial(descend, design[~held_out], target[~held_out], shares, edges, state)
    steps = round(COSINE_STEPS * np.sqrt(count))
    rates, trial = COSINE_RATE * (1 - np.arange(steps) / steps), round(TRIAL_SHARE * steps)
    prices = FREQUENCY_PRICE / worth, AMPLITUDE_PRICE / worth, NEGLIGIBLE_SQUARE

    noise = train(1.0, 0, rates[:trial], prices, False)
    agreement = np.cos(design[held_out] @ angles) @ amplitudes * (target * weights)[held_out]
    if agreement.sum() <= PROMISING_T * np.linalg.norm(agreement):
        return Cosines.none(width), np.empty(0)
    noise = train(noise, trial, rates[trial:], prices, True)

    evidence = (frequencies * amplitudes) ** 2 * worth / noise
    freedom = float(np.sum(evidence / (1 + evidence)))
    found = Cosines(frequencies.astype(np.float64), angles[-1].astype(np.float64), freedom)
    return found, amplitudes * scale
