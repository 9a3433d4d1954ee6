"""A sum of plane waves whose directions are learnt (Lazaro-Gredilla et al. 2010).

Landmarks must fill every dimension that a surface spans. A few learnt waves need only follow the
directions in which it bends, so they reach smooth surfaces and products in many columns.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo._compiled.cosine import cosine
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
    """The waves and their amplitudes, by Adam (Kingma and Ba 2015) on rows in random order.

    The inputs are standardised, and the weights add up to the independent rows that they are worth.
    There are no waves if the held-out rows show no sign of a surface.
    """
    width, scale = inputs.shape[1], np.sqrt(np.average(target**2, weights=weights)) + 1e-300
    design = np.column_stack([inputs, np.ones(len(inputs)), target / scale]).astype(np.float32)
    rows, held, worth = design[~held_out], design[held_out], float(weights[~held_out].sum())
    batches = np.array_split(np.arange(len(rows)), max(len(rows) // COSINE_BATCH_ROWS, 1))
    shares = (weights[~held_out] * len(batches) / worth).astype(np.float32)
    rng = np.random.default_rng(0)
    parameters = np.zeros((width + 2, COSINES), np.float32)
    angles, frequencies, amplitudes = parameters[:-1], parameters[:-2], parameters[-1]
    angles[-1] = rng.uniform(0, 2 * np.pi, COSINES)
    frequencies[:] = rng.normal(size=(width, COSINES)) / np.sqrt(width)
    gradient, mean, square = np.zeros((3, *parameters.shape), np.float32)
    steps, noise = round(COSINE_STEPS * np.sqrt(len(rows))), 1.0
    trial = round(TRIAL_SHARE * steps)
    for step in range(steps):
        if step == trial:
            agreement = np.cos(held[:, :-1] @ angles) @ amplitudes * held[:, -1] * weights[held_out]
            if agreement.sum() <= PROMISING_T * np.linalg.norm(agreement):
                return Cosines.none(width), np.empty(0)
        places = batches[step % len(batches)]
        batch, share = rows[places[0] : places[-1] + 1], shares[places[0] : places[-1] + 1]
        phases = batch[:, :-1] @ angles
        waves = np.cos(phases)
        errors = waves @ amplitudes - batch[:, -1]
        weighted = errors * share
        noise += 0.05 * (float(weighted @ errors) - noise)
        gradient[:-1] = (batch[:, :-1].T * weighted) @ np.sin(phases, out=phases) * -amplitudes
        gradient[-1] = weighted @ waves

        squares, sizes = frequencies**2, amplitudes**2
        of_input = (squares @ sizes)[:, None] / (sizes.sum() + 1e-9)
        variances = (squares + of_input) / 2 + NEGLIGIBLE_SQUARE if step >= trial else 1.0
        gradient[:-2] += FREQUENCY_PRICE * noise / worth * frequencies / variances
        gradient[-1] += AMPLITUDE_PRICE * noise / worth * amplitudes / (sizes + NEGLIGIBLE_SQUARE)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        spread = np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-5
        parameters -= COSINE_RATE * (1 - step / steps) * mean / spread

    evidence = (frequencies * amplitudes) ** 2 * worth / noise
    freedom = float(np.sum(evidence / (1 + evidence)))
    found = Cosines(frequencies.astype(np.float64), angles[-1].astype(np.float64), freedom)
    return found, amplitudes * scale
