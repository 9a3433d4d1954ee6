"""How much the reference lets f vary, where the instruments cannot tell.

The plain regression of y on f's columns sees far finer detail than they do, and whatever it shows
may be f's. Confounding adds to that, which only widens the intervals.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.constants import (
    FLAT,
    HIDDEN_SHARE,
    LEAST_CURVATURE_WITH_TWO,
    LEAST_INTERACTION,
    MODEST_AMPLITUDE,
)
from npivo.gp.block_priors import Prior, assemble, isotropic, retuned, whiten
from npivo.gp.evidence import Ridge, solve_ridge
from npivo.instrumental.curvature import with_doubted_curvature
from npivo.instrumental.names import CONTROLS, INTERACTION, LINEAR, SLOPE, TREATMENT
from npivo.instrumental.system import Parts, System
from npivo.instrumental.unseen import with_unseen_slopes
from npivo.published.reference.features import ReferenceFeatures


def plain_regression(
    features: ReferenceFeatures, parts: Parts, gram: Floats, rows: float
) -> tuple[list[Prior], Floats, Ridge]:
    """The priors of f's blocks over the noise, f's coefficients, and the regression itself."""
    priors = [
        isotropic(name, columns, FLAT)
        if name in (CONTROLS, LINEAR)
        else Prior(name, columns, np.eye(len(columns)), 1.0).scaled(MODEST_AMPLITUDE)
        for name, columns in features.blocks
    ]
    priors = retuned([*priors, isotropic(CONTROLS, np.r_[parts.deviations], FLAT)], gram, rows)
    ridge = solve_ridge(whiten(gram, priors), rows)
    return priors[:-1], (assemble(priors, len(gram)) @ ridge.coefficients)[parts.curve], ridge


def doubted(system: System, coefficients: Floats, two_samples: bool) -> System:
    """With wider priors on how f varies with x. `coefficients` are the plain regression's."""
    # What the plain regression misses, confounding has cancelled, and that is part of the noise.
    least = min(LEAST_INTERACTION, HIDDEN_SHARE * system.noise)

    def widened(prior: Prior) -> Prior:
        if prior.name not in (SLOPE, INTERACTION):
            return prior
        variances = np.diagonal(prior.factor) ** 2 + coefficients[prior.columns] ** 2
        return Prior(prior.name, prior.columns, np.diag(np.sqrt(variances + least)))

    priors = tuple(map(widened, system.priors))
    bends = {at: _OwnKernel(len(p.columns)) for at, p in enumerate(priors) if p.name == TREATMENT}
    system = with_unseen_slopes(system, [p for p in system.priors if p.name == SLOPE])
    system = with_doubted_curvature(replace(system, priors=priors), bends)
    if not two_samples:
        return system
    return replace(
        system, priors=tuple(_floored(p) if p.name == TREATMENT else p for p in system.priors)
    )


def _floored(prior: Prior) -> Prior:
    floor = LEAST_CURVATURE_WITH_TWO * np.eye(len(prior.columns))
    return replace(prior, factor=np.linalg.cholesky(prior.factor @ prior.factor.T + floor))


@dataclass(frozen=True)
class _OwnKernel:
    """The modes of a kernel are already in its scale, whatever other is asked for."""

    width: int

    def prior_factor(self, family: str, lengthscale: float) -> Floats:
        return np.eye(self.width)
