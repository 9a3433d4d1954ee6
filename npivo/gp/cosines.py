"""A sum of plane waves whose directions are learnt (Lazaro-Gredilla et al. 2010).

Landmarks must fill every dimension that a surface spans. A few learnt waves need only follow the
directions in which it bends, so they reach smooth surfaces and products in many columns.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo._compiled.cosine import cosine
from npivo.arrays import Floats, Mask

_WAVES, _BATCH_ROWS, _RATE = 48, 256, 0.015
_STEPS_PER_ROOT_ROW = 20
# Each parameter pays about the logarithm of its square, so that those without evidence go to zero.
_FREQUENCY_PRICE, _AMPLITUDE_PRICE, _NEGLIGIBLE = 1.5, 1.0, 1e-3
_TRIAL_SHARE = 0.15  # of the steps: these pay no such price, and then must show some promise
_PROMISING_T = 1.5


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
    batches = np.array_split(np.arange(len(rows)), max(len(rows) // _BATCH_ROWS, 1))
    shares = (weights[~held_out] * len(batches) / worth).astype(np.float32)
    rng = np.random.default_rng(0)
    parameters = np.zeros((width + 2, _WAVES), np.float32)
    angles, frequencies, amplitudes = parameters[:-1], parameters[:-2], parameters[-1]
    angles[-1] = rng.uniform(0, 2 * np.pi, _WAVES)
    frequencies[:] = rng.normal(size=(width, _WAVES)) / np.sqrt(width)
    gradient, mean, square = np.zeros((3, *parameters.shape), np.float32)
    steps, noise = round(_STEPS_PER_ROOT_ROW * np.sqrt(len(rows))), 1.0
    trial = round(_TRIAL_SHARE * steps)
    for step in range(steps):
        if step == trial:
            agreement = np.cos(held[:, :-1] @ angles) @ amplitudes * held[:, -1] * weights[held_out]
            if agreement.sum() <= _PROMISING_T * np.linalg.norm(agreement):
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
        variances = (squares + of_input) / 2 + _NEGLIGIBLE if step >= trial else 1.0
        gradient[:-2] += _FREQUENCY_PRICE * noise / worth * frequencies / variances
        gradient[-1] += _AMPLITUDE_PRICE * noise / worth * amplitudes / (sizes + _NEGLIGIBLE)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        spread = np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-5
        parameters -= _RATE * (1 - step / steps) * mean / spread

    evidence = (frequencies * amplitudes) ** 2 * worth / noise
    freedom = float(np.sum(evidence / (1 + evidence)))
    found = Cosines(frequencies.astype(np.float64), angles[-1].astype(np.float64), freedom)
    return found, amplitudes * scale
