"""The default estimator, which tunes itself: its steps in order."""

from __future__ import annotations

from functools import partial

import numpy as np

from npivo.blocks import single_threaded_blas
from npivo.data.progress import begin_stage
from npivo.data.rows import Rows
from npivo.data.schema import Schema
from npivo.default import pilot
from npivo.default.curve import TunedCurve
from npivo.default.design import Design, make_probes, stage_one_outputs
from npivo.default.embedding import fit_embedding
from npivo.default.features import build_features, principal_modes
from npivo.default.index import fit_covariate_trend, fit_location, locate
from npivo.default.layout import Layout
from npivo.default.overlap import find_overlap
from npivo.default.sketch import sketched_products
from npivo.default.stage_two import essential_variables, solve_stage_two
from npivo.default.tuned_fit import TunedFit
from npivo.default.workspace import prepare
from npivo.fit import Lengthscale
from npivo.gp.likelihood import Tuned
from npivo.rows.sums import no_effects

_UNCONVERGED = (
    "Tuning of {} was still improving when it stopped, so the fit may be rougher or smoother than "
    "the data call for. Compare it with a fit from another seed."
)


def fit_default(
    schema: Schema, rows: Rows, *, rank: int | None = None, trust: bool = True, seed: int = 0
) -> TunedFit:
    """Without `trust`, only what the instruments see decides how f varies with the treatment."""
    with single_threaded_blas():
        begin_stage("tuning", 0.03)
        space = prepare(schema, rows, seed, rank)
        layout = space.layout
        begin_stage("first stage", 0.15)
        locations, settled = zip(*(fit_location(space, x) for x in layout.x), strict=True)
        trends = tuple(fit_covariate_trend(space, x, locations[x]) for x in layout.x)
        points = locate(layout, locations, space.sample)[0]
        tuned = pilot.tune_pilot(space, points, trends)
        terms = space.for_all_rows(pilot.separated_terms(layout, tuned), points)

        begin_stage("first stage", 0.35)
        features = build_features(space, points, trends, terms)
        controls = tuple(principal_modes(t.bumps, points) for t in terms if t.name == pilot.CONTROL)
        embedding = fit_embedding(space, locations, partial(stage_one_outputs, features, controls))
        varying = tuple(term for term in terms if term.name == pilot.VARYING_CONTROL)
        probes = make_probes(schema, space.sample)
        design = Design(features, locations, embedding, controls, varying, probes)
        begin_stage("second stage", 1.0)
        anchors = partial(essential_variables, design, terms, space, tuned.noise, trust)
        gram = sketched_products(space.summer, design, anchors, seed)
        gram, effects = (
            space.summer.products(design) if gram is None else (gram, no_effects(len(gram)))
        )
        posterior = solve_stage_two(
            design, terms, gram * space.worth, space.effective_rows, tuned.noise, trust
        )

    f = design.parts.curve
    theta = posterior.coefficients[f]
    noise = (
        max(gram[-1, -1] - 2 * theta @ gram[f, -1] + theta @ gram[f, f] @ theta, 0.0) / rows.count
    )
    noise = max(noise, posterior.noise)
    level_variances = noise / np.maximum(space.summer.level_weights, 1e-12)
    outcome_effects = effects.selected(slice(-1, None))
    curve = TunedCurve(
        features,
        theta,
        effects.selected(f),
        outcome_effects,
        level_variances,
        posterior.noise,
        np.array([(v.low, v.high) for v in (*schema.x, *schema.o) for _ in range(v.width)]).T,
        find_overlap(schema, rows, space.sample),
    )
    return TunedFit(
        curve,
        design,
        effects,
        gram,
        posterior,
        space.worth,
        noise,
        rows.count,
        0 if rows.dependence.cov_type == "cluster" else space.summer.levels,
        _lengthscales(layout, tuned),
        _notes(all(settled), tuned.converged),
    )


def _lengthscales(layout: Layout, tuned: Tuned) -> tuple[Lengthscale, ...]:
    inputs = len(layout.x) + len(layout.o)
    return tuple(
        Lengthscale(term.name, layout.names[owner], float(value))
        for term in tuned.narrowed
        if term.bumps.columns.max() < inputs
        for owner, value in dict(zip(term.owners, term.bumps.lengthscales, strict=True)).items()
    )


def _notes(first_stage: bool, second_stage: bool) -> tuple[str, ...]:
    stages = {"the first stage": first_stage, "the curve": second_stage}
    return tuple(_UNCONVERGED.format(stage) for stage, converged in stages.items() if not converged)
