"""The cosine with no library call, so that a loop over it vectorises."""

from __future__ import annotations

import math

import numpy as np

from npivo._compiled.jit import compiled, readable
from npivo.arrays import Floats

# Taylor's series for sin(pi t) / t in t^2, highest first: exact to rounding for |t| <= 1/2.
_SERIES = tuple(
    (-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10, -1, -1)
)


def cosine(angles: Floats) -> Floats:
    out = np.empty(angles.shape)
    _cosine(readable(angles).ravel(), out.ravel())
    return out


@compiled
def _cosine(angles: Floats, out: Floats) -> None:
    for i in range(len(angles)):
        turns = angles[i] * (0.5 / math.pi)
        t = 0.5 - 2 * abs(turns - np.rint(turns))
        total = 0.0
        for coefficient in _SERIES:
            total = total * (t * t) + coefficient
        out[i] = total * t
