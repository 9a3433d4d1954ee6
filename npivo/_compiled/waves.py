"""Steps of Adam (Kingma and Ba 2015) on a sum of cosines, in single precision."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from npivo._compiled.jit import compiled
from npivo.arrays import Floats, Integers

Singles = NDArray[np.float32]

# Taylor's series in t^2 for sin(pi t) / t and cos(pi t), highest first, for |t| <= 1/2.
_SINE, _COSINE = (
    tuple(np.float32((-1) ** (k // 2) * math.pi**k / math.factorial(k)) for k in range(top, -1, -2))
    for top in (11, 12)
)


@compiled
def descend(
    design: Singles,
    target: Singles,
    shares: Singles,
    edges: Integers,
    state: Singles,
    noise: float,
    first_step: int,
    rates: Floats,
    prices: tuple[float, float, float],
    adaptive: bool,
) -> float:
    """Takes a step at each of the `rates`, and gives the running mean of the squared errors.

    `design` ends in a constant, and its batches lie between the `edges`. `state` holds the
    parameters and Adam's two running means. The parameters have a row of frequencies for each
    input, then the phases, then the amplitudes. `prices` are those of a frequency and an amplitude,
    over the noise, and the square that is negligible. Only an `adaptive` price favours zero.
    """
    parameters, gradient = state[0], np.empty_like(state[0])
    angles, amplitudes = parameters[:-1], parameters[-1]
    for taken, rate in enumerate(rates):
        step = first_step + taken
        start, stop = edges[step % (len(edges) - 1)], edges[step % (len(edges) - 1) + 1]
        sines = np.dot(design[start:stop], angles)
        cosines = np.empty_like(sines)
        _turn(sines.reshape(-1), cosines.reshape(-1))
        errors, weighted = np.dot(cosines, amplitudes), design[start:stop].copy()
        loss = 0.0
        for row in range(stop - start):
            error = errors[row] - target[start + row]
            errors[row] = error * shares[start + row]
            loss += errors[row] * error
            for column in range(weighted.shape[1]):
                weighted[row, column] *= errors[row]
        noise += 0.05 * (loss - noise)
        np.dot(weighted.T, sines, gradient[:-1])
        np.dot(errors, cosines, gradient[-1])
        _add_prices(parameters, gradient, noise, prices, adaptive)
        _move(state, gradient, rate, step)
    return noise


@compiled
def _turn(angles: Singles, cosines: Singles) -> None:
    """Fills in the cosines, and turns the angles into their sines, by way of the half angle."""
    for at in range(len(angles)):
        turns = angles[at] * np.float32(0.5 / math.pi)
        t = turns - np.rint(turns)
        sine, cosine = np.float32(0), np.float32(0)
        for coefficient in _SINE:
            sine = sine * (t * t) + coefficient
        for coefficient in _COSINE:
            cosine = cosine * (t * t) + coefficient
        sine *= t
        angles[at], cosines[at] = (sine + sine) * cosine, (cosine - sine) * (cosine + sine)


@compiled
def _add_prices(
    parameters: Singles,
    gradient: Singles,
    noise: float,
    prices: tuple[float, float, float],
    adaptive: bool,
) -> None:
    """Also completes the angles' gradient, which comes without the amplitudes."""
    (of_frequency, of_amplitude, negligible), amplitudes = prices, parameters[-1]
    waves, sizes = len(amplitudes), 1e-9
    for wave in range(waves):
        size = amplitudes[wave] * amplitudes[wave]
        sizes += size
        gradient[-2, wave] *= -amplitudes[wave]
        gradient[-1, wave] += of_amplitude * noise * amplitudes[wave] / (size + negligible)
    for column in range(len(parameters) - 2):
        frequencies, of_input = parameters[column], 0.0
        for wave in range(waves):
            of_input += (frequencies[wave] * amplitudes[wave]) ** 2
        for wave in range(waves):
            variance = (frequencies[wave] ** 2 + of_input / sizes) / 2 + negligible
            price = of_frequency * noise * frequencies[wave] / (variance if adaptive else 1.0)
            gradient[column, wave] = price - gradient[column, wave] * amplitudes[wave]


@compiled
def _move(state: Singles, gradient: Singles, rate: float, step: int) -> None:
    flat, slopes = state.reshape(3, -1), gradient.reshape(-1)
    parameters, mean, square = flat[0], flat[1], flat[2]
    unbiased = 1 / (1 - 0.99 ** (step + 1))
    for at in range(len(slopes)):
        mean[at] += 0.1 * (slopes[at] - mean[at])
        square[at] += 0.01 * (slopes[at] * slopes[at] - square[at])
        parameters[at] -= rate * mean[at] / (np.sqrt(square[at] * unbiased) + 1e-5)
