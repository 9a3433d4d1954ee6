"""The prior under which the instruments alone judge the default estimator's curve."""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.default import pilot
from npivo.default.design import Design
from npivo.default.stage_two import Posterior
from npivo.gp.block_priors import Prior, column_blocks

# Averages guard against effects that vary this much, though the rows may show no sign of it: they
# cannot where the instruments move nobody.
_UNSEEN_HETEROGENEITY = 2.0
_UNSHRUNK = 1.0
K = {"base": 0.02, "seen": 1.0, "trust": 0.5, "mirror": 1.0}


def sceptical_priors(design: Design, posterior: Posterior) -> tuple[Prior, ...]:
    features, parts = design.features, design.parts
    blocks = column_blocks(features.endogenous_widths, parts.endogenous.start)[1:]
    waves = {
        int(own[0]): each for own, each in zip(blocks, features.waves, strict=False) if len(own)
    }
    priors = []
    for prior in posterior.curve_priors:
        if prior.name == pilot.TREND_WAVES:
            prior = prior.scaled(_UNSHRUNK / (prior.amplitude * posterior.noise))
        prior = prior.scaled(posterior.noise)
        if (basis := waves.get(int(prior.columns[0]))) is not None:
            real = posterior.coefficients[prior.columns]
            mirror = posterior.coefficients[
                prior.columns + parts.mirror.start - parts.endogenous.start
            ]
            seen = np.diag(np.sqrt(K["seen"] * (real**2 + mirror**2)))
            smooth = np.sqrt(K["base"]) * basis.prior_factor("matern32", 1.0)
            both = np.hstack([seen, smooth])
            prior = Prior(prior.name, prior.columns, np.linalg.qr(both.T, mode="r").T)
        priors.append(prior)
    return tuple(priors)


def unseen_heterogeneity(priors: tuple[Prior, ...], variances: Floats) -> tuple[Prior, ...]:
    """`variances` are the treatments'."""
    slopes = [prior for prior in priors if prior.name == pilot.SLOPE and prior.amplitude]
    amplitude = _UNSEEN_HETEROGENEITY / variances.mean() * len(variances) / max(len(slopes), 1)
    return tuple(prior.scaled(amplitude / (prior.amplitude or 1.0)) for prior in slopes)
