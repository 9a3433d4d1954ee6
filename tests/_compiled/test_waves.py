import numpy as np
from numpy.testing import assert_allclose

from npivo._compiled.waves import descend


def test_the_steps_are_adams_on_the_penalised_squared_error():
    rng = np.random.default_rng(0)
    design = np.column_stack([3 * rng.normal(size=(60, 2)), np.ones(60)])
    target, shares = rng.normal(size=60), rng.uniform(0.5, 1.5, 60) / 30
    start, prices = rng.normal(size=(4, 5)), (0.02, 0.01, 1e-3)

    parameters, mean, square, noise = start.copy(), 0.0, 0.0, 1.0
    for step, rows in enumerate([slice(30), slice(30, 60)] * 2):
        frequencies, amplitudes = parameters[:2], parameters[3]
        phases = design[rows] @ parameters[:3]
        errors = np.cos(phases) @ amplitudes - target[rows]
        weighted = errors * shares[rows]
        noise += 0.05 * (weighted @ errors - noise)
        in_angles = -(design[rows].T * weighted) @ np.sin(phases) * amplitudes
        gradient = np.vstack([in_angles, weighted @ np.cos(phases)])
        of_input = np.average(frequencies**2, axis=1, weights=amplitudes**2)[:, None]
        gradient[:2] += 0.02 * noise * frequencies / ((frequencies**2 + of_input) / 2 + 1e-3)
        gradient[3] += 0.01 * noise * amplitudes / (amplitudes**2 + 1e-3)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        parameters -= 0.1 * mean / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-5)

    state = np.zeros((3, 4, 5), np.float32)
    state[0] = start
    singles = (each.astype(np.float32) for each in (design, target, shares))
    found = descend(*singles, np.array([0, 30, 60]), state, 1.0, 0, np.full(4, 0.1), prices, True)
    assert_allclose(state[0], parameters, atol=1e-4)
    assert_allclose(found, noise, rtol=1e-4)
