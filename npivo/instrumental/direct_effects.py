"""The instruments' own curve is linear in y, so a direct effect of an instrument moves it so."""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.fit import DirectEffects
from npivo.instrumental.curve_errors import CurveErrors


def direct_effects(errors: CurveErrors) -> DirectEffects:
    system = errors.system
    gram, z = system.gram / system.count, system.select(system.instrument_columns)
    coefficients = errors.gains @ (errors.instruments.T @ system.gram @ z)
    within, pulls = system.covariates_model.residual(z), system.centred_pulls()
    held = np.linalg.lstsq(pulls.T @ gram @ pulls, pulls.T @ gram @ within, rcond=1e-11)[0]

    def products(parts: Floats) -> Floats:
        variables = np.column_stack([system.residual(errors.coefficients), parts])
        return np.asarray(variables.T @ gram @ variables)

    unfitted = z - system.select(system.parts.curve) @ coefficients
    return DirectEffects(
        coefficients, gram[0] @ z, products(unfitted), products(within - pulls @ held)
    )
