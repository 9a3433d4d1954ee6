"""The default estimator's moments, with the priors under which the instruments judge its curve."""

from __future__ import annotations

import numpy as np

from npivo.default.centring import fit_centring
from npivo.default.design import StageTwoDesign
from npivo.default.instruments import Instruments
from npivo.default.probes import make_probes
from npivo.default.stage_two import Posterior
from npivo.instrumental import names
from npivo.instrumental.curvature import with_doubted_curvature
from npivo.instrumental.system import System
from npivo.instrumental.unseen import with_unseen_slopes
from npivo.nuisance.layout import dose_columns
from npivo.nuisance.leaks import with_leaks
from npivo.nuisance.workspace import Workspace
from npivo.rows.freedom import absorbed_freedom
from npivo.schema import Schema

_NEVER_SHRUNK = names.LEANS, names.TREND_SPLINES


def build_system(
    schema: Schema, space: Workspace, design: StageTwoDesign, posterior: Posterior
) -> System:
    features = design.features
    rows, coefficients = space.summer.rows, posterior.coefficients[design.parts.curve]
    centring, probes = fit_centring(space, design), make_probes(schema, space.sample)
    instruments = Instruments(design, centring, probes)
    (gram, effects), parts = space.summer.products(instruments), instruments.parts
    used, residual = np.r_[parts.curve, -1], np.append(-coefficients, 1.0)
    noise = max(float(residual @ gram[np.ix_(used, used)] @ residual) / rows.count, posterior.noise)
    # However little y shows of these, they must not be left to pass for instruments.
    priors = tuple(
        prior.scaled(
            1 / (prior.amplitude or 1.0) if prior.name in _NEVER_SHRUNK else posterior.noise
        )
        for prior in posterior.curve_priors
    )
    *others, outcome = features.learnt
    means = [trend.lean for trend in features.trends] + others[2 * parts.width :]
    system = System(
        schema,
        instruments,
        effects,
        gram,
        rows.count,
        space.worth,
        noise,
        priors,
        (),
        np.append(0, 1 + dose_columns(schema)),
        np.transpose([(a.jackknife.pairs, a.plain_jackknife.pairs) for a in design.locations]),
        absorbed_freedom(schema, rows),
        sum(surface.freedom for surface in outcome.surfaces),
        space.design_effect,
        (max(each.missed for each in means), outcome.missed),
        features.bends,
    )
    system = with_unseen_slopes(system, [prior for prior in priors if prior.name == names.SLOPE])
    bases = features.spline_blocks
    curved = {
        at: bases[prior.columns[0]]
        for at, prior in enumerate(priors)
        if prior.name in (names.TREATMENT, names.DOSE)
    }
    return with_leaks(with_doubted_curvature(system, curved), space)
