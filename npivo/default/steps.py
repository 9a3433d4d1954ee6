"""The default estimator, which tunes itself: its steps in order."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.constants import STAGE_TWO_WEIGHT, TUNING_SEED
from npivo.default import pilot
from npivo.default.curve import fitted_curve
from npivo.default.design import StageTwoDesign, stage_one_outputs
from npivo.default.embedding import fit_embedding
from npivo.default.features import build_features, principal_modes
from npivo.default.index import fit_location
from npivo.default.location import locate
from npivo.default.overlap import find_overlap
from npivo.default.proxies import dose_means, with_net_proxies
from npivo.default.sketch import sketched_products
from npivo.default.stage_two import essential_variables, solve_stage_two
from npivo.default.system import build_system
from npivo.default.trend import fit_trend
from npivo.default.tuned_fit import TunedFit
from npivo.fit import Lengthscale
from npivo.gp.likelihood import Tuned
from npivo.gp.terms import KernelTerm
from npivo.instrumental import names
from npivo.instrumental.curve_errors import confront
from npivo.nuisance.choices import Choices
from npivo.nuisance.layout import Layout
from npivo.nuisance.workspace import Workspace, prepare
from npivo.rows.fold import Rows
from npivo.rows.progress import begin_stage
from npivo.schema import Schema

_SEEDED = names.COVARIATES, names.CONTROL, names.VARYING_CONTROL
_UNCONVERGED = (
    "Tuning of {} was still improving when it stopped, so the fit may be rougher or smoother than "
    "the data call for. Compare it with a fit at another rank."
)


def fit_default(
    schema: Schema,
    rows: Rows,
    *,
    rank: int | None = None,
    control_function: bool = True,
    seed: int = 0,
    like: TunedFit | None = None,
) -> TunedFit:
    """Without a `control_function`, the instruments alone decide how f varies with x.

    `like` has the same columns, and lends its tuning.
    """
    with single_threaded_blas():
        begin_stage("tuning", 0.03)
        choices = Choices(like.choices if like else {})
        space = with_net_proxies(schema, replace(prepare(schema, rows, rank), choices=choices))
        layout = space.layout
        begin_stage("first stage", 0.15)
        locations, settled = zip(*(fit_location(space, x) for x in layout.x), strict=True)
        trends = tuple(fit_trend(space, location) for location in locations)
        learnt = tuple(part for trend in trends for part in (trend.lean, trend.baseline))
        learnt += dose_means(schema, space)
        points = locate(layout, locations, space.sample)[0]
        tuned = pilot.tune_pilot(space, points, learnt)
        learnt += (pilot.outcome_surface(space, locations, learnt, tuned),)
        terms = _placed(space, pilot.separated_terms(layout, tuned), points, seed)
        terms += tuple(term for x in layout.x for term in space.level_terms(names.SLOPE, int(x)))

        begin_stage("first stage", 0.35)
        features = build_features(space, points, trends, learnt, terms)
        controls = tuple(principal_modes(t.bumps, points) for t in terms if t.name == names.CONTROL)
        outputs = partial(stage_one_outputs, features, controls)
        embedding = fit_embedding(space.for_instruments, locations, outputs)
        varying = tuple(term for term in terms if term.name == names.VARYING_CONTROL)
        design = StageTwoDesign(features, locations, embedding, controls, varying)
        begin_stage("second stage", 0.7, 1.0)
        anchors = partial(essential_variables, design, terms, space, tuned.noise, control_function)
        gram = sketched_products(space.summer, design, anchors)
        gram = space.summer.products(design)[0] if gram is None else gram
        posterior = solve_stage_two(
            design, terms, gram * space.worth, space.effective_rows, tuned.noise, control_function
        )
        system = build_system(schema, space, design, posterior)
        f = design.parts.curve
        errors = confront(system, posterior.coefficients[f], STAGE_TWO_WEIGHT)
        overlap, weights = find_overlap(schema, rows, space.sample), space.summer.level_weights
        curve = fitted_curve(
            system, features, errors.coefficients, posterior.noise, weights, overlap
        )
    notes = _notes(all(settled), tuned.converged)
    return TunedFit(curve, design, errors, _lengthscales(layout, tuned), notes, choices.made)


def _placed(
    space: Workspace, terms: tuple[KernelTerm, ...], points: Floats, seed: int
) -> tuple[KernelTerm, ...]:
    """The landmarks of a kernel that the treatment enters set what its instruments are, and could
    move an effect by half a standard error. So the seed places only the others."""
    return tuple(
        space.for_all_rows((term,), points, seed if term.name in _SEEDED else TUNING_SEED)[0]
        for term in terms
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
