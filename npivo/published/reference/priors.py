"""How much the reference lets f vary, where the instruments cannot tell.

The plain regression of y on f's columns sees far finer detail in x than they do, and whatever it
shows may be f's. Confounding adds to that, which only widens the intervals.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.default.pilot import CONTROLS, INTERACTION, LINEAR, SLOPE, TREATMENT
from npivo.gp.block_priors import Prior, assemble, isotropic, retuned, whiten
from npivo.gp.evidence import FLAT, Ridge, solve_ridge
from npivo.instrumental.system import Parts
from npivo.published.reference.features import Features

_START = 0.1
# The least variance of each kind of shape, as a share of the outcome's. Two samples have no row
# with both y and x, so they can rule out less.
_LEAST_WITH_ONE = {TREATMENT: 0.02, SLOPE: 0.002, INTERACTION: 0.002}
_LEAST_WITH_TWO = {TREATMENT: 0.1, SLOPE: 0.005, INTERACTION: 0.005}


def plain_regression(
    features: Features, parts: Parts, gram: Floats, rows: float
) -> tuple[list[Prior], Floats, Ridge]:
    """The priors of f's blocks over the noise, f's coefficients, and the regression itself."""
    priors = [
        isotropic(name, columns, FLAT)
        if name in (CONTROLS, LINEAR)
        else Prior(name, columns, np.sqrt(_START) * np.eye(len(columns)), _START)
        for name, columns in features.blocks
    ]
    priors = retuned([*priors, isotropic(CONTROLS, np.r_[parts.deviations], FLAT)], gram, rows)
    ridge = solve_ridge(whiten(gram, priors), rows)
    return priors[:-1], (assemble(priors, len(gram)) @ ridge.coefficients)[parts.curve], ridge


def widened(prior: Prior, coefficients: Floats, two_samples: bool) -> Prior:
    """`prior` is in the outcome's units, and `coefficients` are the plain regression's."""
    least = (_LEAST_WITH_TWO if two_samples else _LEAST_WITH_ONE).get(prior.name)
    if least is None:
        return prior
    variances = least + np.diagonal(prior.factor) ** 2 + coefficients[prior.columns] ** 2
    return Prior(prior.name, prior.columns, np.diag(np.sqrt(variances)))
