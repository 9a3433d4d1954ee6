"""How much f may bend along a treatment, where the instruments cannot tell.

No bound on that follows from E[e | Z, O] = 0. But a shape of f also shows in the plain regression
of y on x and o, unless confounding happens to cancel it. So whatever that regression shows, at any
frequency, may be f's or may not be, and a floor allows for what cancels.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from npivo.arrays import Floats
from npivo.constants import BEND_FLOOR, BEND_LOOKING, BEND_SHARE, ROUGH_BEND, SMOOTH_BEND
from npivo.gp.block_priors import Prior
from npivo.instrumental.system import System


class Bends(Protocol):
    def prior_factor(self, family: str, lengthscale: float) -> Floats: ...


def with_doubted_curvature(system: System, splines: Mapping[int, Bends]) -> System:
    """`splines` has the basis of each prior on curvature, by its place among the system's."""

    def priors(factors: dict[int, Floats]) -> list[Prior]:
        return [
            Prior(prior.name, prior.columns, factors[at]) if at in factors else prior
            for at, prior in enumerate(system.priors)
        ]

    def widened(
        factors: dict[int, Floats], under: dict[int, Floats], plain: bool
    ) -> dict[int, Floats]:
        found = system.model(priors(under), plain).residual(system.select([-1]))[:, 0]
        seen = {at: np.diag(found[system.priors[at].columns]) for at in splines}
        return {at: _either(factors[at], np.sqrt(BEND_SHARE) * seen[at]) for at in splines}

    rough = {at: basis.prior_factor(*ROUGH_BEND) for at, basis in splines.items()}
    smooth = {at: basis.prior_factor(*SMOOTH_BEND) for at, basis in splines.items()}
    factors = {at: np.sqrt(BEND_FLOOR) * _either(rough[at], smooth[at]) for at in splines}
    factors = widened(
        factors, {at: np.sqrt(BEND_LOOKING) * rough[at] for at in splines}, plain=True
    )
    # What cancels can still be large, and the instruments then show it.
    return replace(system, priors=tuple(priors(widened(factors, factors, plain=False))))


def _either(one: Floats, other: Floats) -> Floats:
    """A square factor of the sum of two covariances."""
    return np.transpose(np.linalg.qr(np.hstack([one, other]).T, mode="r"))
