"""A design on the circle whose smoothness and ill-posedness are known exactly."""

from __future__ import annotations

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtr

from npivo.arrays import Floats
from npivo.data.options import checks_keywords
from npivo.datasets.draws import TEST_ROWS, Draw, TrueCurve, correlated, generator
from npivo.errors import NpivoError

_GRID = np.linspace(0, 1, 2**16 + 1)
_FREQUENCIES = np.arange(1.0, 2**12 + 1)
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_FIRST_COEFFICIENT = 0.5  # the largest that gives a density for every eta


@checks_keywords
def simulate_circle(
    n: int,
    seed: int = 0,
    *,
    s_x: float = 2.0,
    s_o: float = 2.0,
    eta: float = 1.0,
    noise: float = 0.5,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw from a design with known exponents, for checks of the theory.

    Z and O are uniform on [0, 1), and X = Z + V mod 1. V's k-th Fourier coefficient is
    ``k ** -eta / 2``, so T multiplies the wave of frequency k in x by exactly that, and leaves
    waves in o alone. f = g(x) + h(o) + g(x) h(o), where g and h have variance 1 and Fourier
    coefficients that fall as ``k ** -(s + 1/2)`` up to k = 4096: Besov smoothness s. The error is
    normal, with correlation 0.8 to V's normal score.

    Parameters
    ----------
    n : int
    seed : int
    s_x, s_o : float
        The smoothness of f along x and along o.
    eta : float
        How strongly T smooths along x; both eta0 and eta1.
    noise : float
        The error's standard deviation.

    Returns
    -------
    data, truth : DataFrame
        As from `simulate`, for the formula ``y ~ o1 + [x1 ~ z1]``.

    Examples
    --------
    >>> import npivo, numpy as np
    >>> data, _ = npivo.datasets.simulate_circle(100_000, eta=1)
    >>> float(np.cos(2 * np.pi * 5 * (data.x1 - data.z1)).mean().round(2))
    0.1
    """
    for name, value in {"s_x": s_x, "s_o": s_o, "eta": eta, "noise": noise}.items():
        if not isinstance(value, Real) or not 0 <= value < np.inf:
            raise NpivoError(f"{name} must be a finite number of at least 0, not {value!r}.")
    rng, g, h = generator(n, seed), _of_smoothness(s_x), _of_smoothness(s_o)
    # The integral of V's density, 1 + 2 * sum of c_k cos(2 pi k v).
    sines = _FIRST_COEFFICIENT / np.pi * _FREQUENCIES ** -(eta + 1)
    distribution = np.maximum.accumulate(_GRID + _cosine_series(sines, -0.25))

    def draw(rows: int) -> Draw:
        z, o = rng.uniform(size=(2, rows))
        score = rng.normal(size=rows)
        treatment = (z + np.interp(ndtr(score), distribution, _GRID)) % 1
        error = noise * correlated(rng, score, 0.8)
        return Draw(lambda x: g(x) * (1 + h(o)) + h(o), error, [treatment], [z], [o])

    return draw(int(n)).observed(), draw(TEST_ROWS).truth()


def _of_smoothness(s: float) -> TrueCurve:
    amplitudes = _FREQUENCIES ** -(s + 0.5)
    amplitudes /= np.sqrt(amplitudes @ amplitudes / 2)
    # Scattered phases spread the roughness over the circle; equal ones would make one cusp.
    values = _cosine_series(amplitudes, _GOLDEN_RATIO * _FREQUENCIES**2 % 1)
    return lambda points: np.interp(points % 1, _GRID, values)


def _cosine_series(amplitudes: Floats, phases: Floats | float) -> Floats:
    """The sum over k of amplitude * cos(2 pi (k t + phase)), on the grid."""
    size = len(_GRID) - 1
    values = np.fft.irfft(np.append(0, amplitudes * np.exp(2j * np.pi * phases)), size) * size / 2
    return np.append(values, values[0])
