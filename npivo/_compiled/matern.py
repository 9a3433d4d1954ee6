"""The Matern function of any order, and its slope, as profiles for the compiled Gram loop.

With s the scaled distance, the function is m(s) = 2^(1 - nu) / Gamma(nu) s^nu K_nu(s). Orders up
to 7/2 in steps of one have closed forms. The others are tabulated once, to about 1e-13, since a
Bessel function costs a hundred times as much as a table's entry.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, kve

from npivo._compiled.gram import DAMPED_CUBIC, TABLE_OCTAVES, TABLE_TERMS, TABULATED, RadialProfile
from npivo.arrays import Floats

_CUBICS = {
    0.5: (1.0, 0.0, 0.0, 0.0),
    1.5: (1.0, 1.0, 0.0, 0.0),
    2.5: (1.0, 1.0, 1 / 3, 0.0),
    3.5: (1.0, 1.0, 2 / 5, 1 / 15),
}


@lru_cache(maxsize=32)
def matern_profile(nu: float) -> RadialProfile:
    """m(s)."""
    if nu in _CUBICS:
        return RadialProfile(DAMPED_CUBIC, np.array(_CUBICS[nu]))
    return _tabulate(lambda s: _log_matern(nu, s), at_zero=0.0)


@lru_cache(maxsize=32)
def matern_slope_profile(nu: float) -> tuple[RadialProfile, float]:
    """-m'(s) / s, as a profile and its multiplier. Where m has a cusp, it is 0 at s = 0."""
    if nu > 1:
        return matern_profile(nu - 1), 1 / (2 * (nu - 1))

    def logarithm(s: Floats) -> Floats:
        return _log_constant(nu) + (nu - 1) * np.log(s) + np.log(kve(nu - 1, s)) - s

    return _tabulate(logarithm, at_zero=-np.inf), 1.0


def _log_constant(nu: float) -> float:
    return float((1 - nu) * np.log(2) - gammaln(nu))


def _log_matern(nu: float, s: Floats) -> Floats:
    def from_bessel(order: float) -> Floats:
        return _log_constant(order) + np.log(s**order * kve(order, s)) - s

    if nu <= 2:
        return from_bessel(nu)
    # K_nu overflows at high orders, so climb by m_(v+1) = m_v + s^2 m_(v-1) / (4 v (v - 1)).
    steps = int(np.ceil(nu)) - 2
    lower, upper = from_bessel(nu - steps - 1), from_bessel(nu - steps)
    for order in nu - np.arange(steps, 0, -1):
        gain = np.log(s * s / (4 * order * (order - 1)))
        lower, upper = upper, np.logaddexp(upper, lower + gain)
    return upper


def _tabulate(logarithm: Callable[[Floats], Floats], at_zero: float) -> RadialProfile:
    nodes = np.polynomial.chebyshev.chebpts1(TABLE_TERMS)
    in_octave = 1 + (np.arange(4)[:, None] + (nodes + 1) / 2) / 4
    distances = 2.0 ** np.arange(*TABLE_OCTAVES)[:, None, None] * in_octave
    values = -logarithm(distances).reshape(-1, TABLE_TERMS)
    pieces = np.linalg.solve(np.vander(nodes, increasing=True), values.T).T
    return RadialProfile(TABULATED, np.append(-at_zero, pieces))
