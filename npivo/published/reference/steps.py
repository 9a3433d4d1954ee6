"""The reference fit: its steps in order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npivo.arrays import Floats
from npivo.fit import Grouping
from npivo.instrumental.curve_errors import confront
from npivo.instrumental.stored import stored_curve
from npivo.instrumental.strength import conditional_first_stages, named_if_weak, weak_notes
from npivo.instrumental.system import System
from npivo.instrumental.weighted import weighted_response
from npivo.nuisance.choices import Choices
from npivo.nuisance.leaks import with_leaks
from npivo.nuisance.workspace import Workspace, prepare
from npivo.published.reference.columns import ReferenceColumns
from npivo.published.reference.embedding import fit_reference_embedding
from npivo.published.reference.features import build_reference_features
from npivo.published.reference.inputs import KernelInputs
from npivo.published.reference.one_sample import OneSample
from npivo.published.reference.predictors import build_predictors
from npivo.published.reference.priors import doubted, plain_regression
from npivo.published.reference.pulls import fit_pull
from npivo.published.reference.two_samples import Paired, TwoSamples, in_treated_rows
from npivo.published.settings import Settings
from npivo.published.units import Units
from npivo.rows.fold import Rows
from npivo.rows.freedom import absorbed_freedom
from npivo.rows.progress import begin_stage
from npivo.schema import Schema, effect_columns

Reference = OneSample | TwoSamples


def fit_reference(
    schema: Schema,
    treated: Rows,
    outcomes: Rows | None,
    settings: Settings,
    units: Units,
    choices: Choices,
) -> tuple[Reference, tuple[str, ...]]:
    """Also any warning of weak instruments. The user's seed acts only through the kernels."""
    begin_stage("covariates", 0.5)
    first = replace(prepare(schema, treated, None), choices=choices)
    second = prepare(schema, outcomes, None) if outcomes else first
    inputs = KernelInputs.of(schema, first, settings, units, first is not second)
    pulls = tuple(fit_pull(first, inputs, int(column)) for column in first.layout.x)
    features = build_reference_features(first, second, inputs, pulls)
    begin_stage("instruments", 0.7, 1.0)
    predictors = build_predictors(first, features, pulls, settings, units)
    z = np.concatenate([effect_columns(variable) for variable in schema.z])
    source = ReferenceColumns(fit_reference_embedding(first.for_instruments, predictors), z)
    system, start = _system(schema, source, first, second)
    errors = confront(system, start, 0.0)
    curve = stored_curve(system, features.columns, errors.coefficients, second.summer.level_weights)
    reference = TwoSamples(curve, errors, outcomes) if outcomes else OneSample(curve, errors)
    return reference, _weak_instruments(system, first)


def _weak_instruments(system: System, space: Workspace) -> tuple[str, ...]:
    """By each treatment's one instrument from other rows, so with no pass over the rows."""
    rows = space.summer.rows
    response = in_treated_rows(weighted_response(system, rows, Grouping()))
    parts, covariates = system.parts, system.covariates_model
    pulls = parts.plain if response.plain else parts.shifts
    x, q = (covariates.residual(system.select(each)) for each in (parts.treatments, pulls))
    names = [name for each in system.schema.x for name in each.effect_names]
    stages = conditional_first_stages(system.gram, x, q, covariates.freedom)
    worth = rows.count * space.worth / space.design_effect
    classical = np.array([stage.classical_f(worth) for stage in stages])
    # Leaving a row out gives an idle instrument a chance relation to the treatment, of either sign.
    by_chance = np.diagonal(response.covariance)[len(names) :]
    reasons = [
        named_if_weak(name, statistic, "out-of-sample F")
        for name, statistic in zip(names, classical / (1 + classical * by_chance), strict=True)
    ]
    return weak_notes(reasons, proximal=False)


def _system(
    schema: Schema, source: ReferenceColumns, first: Workspace, second: Workspace
) -> tuple[System, Floats]:
    """The system, and the coefficients of the plain regression that set its priors."""
    embedding, parts = source.embedding, source.parts
    features, pulls = embedding.predictors.features, embedding.predictors.pulls
    gram, effects = second.summer.products(source)
    priors, start, plain = plain_regression(
        features, parts, gram * second.worth, second.effective_rows
    )
    plain_pairs = np.array([pull.jackknife.pairs / pull.scale**2 for pull in pulls])
    of_treatments = embedding.regressions[0]
    passed_on = plain_pairs @ of_treatments.coefficients[embedding.predictors.pull_columns] ** 2
    system = System(
        schema,
        source,
        effects,
        gram,
        second.summer.rows.count,
        second.worth,
        plain.noise,
        tuple(prior.scaled(plain.noise) for prior in priors),
        (),
        np.array([0]),
        np.array([passed_on + of_treatments.pairs, plain_pairs]),
        absorbed_freedom(schema, second.summer.rows),
        features.learnt_freedom,
        second.design_effect,
        features.unlearnt,
    )
    residual = system.residual(start)
    noise = max(float(residual @ gram @ residual) / system.count, plain.noise)
    system = with_leaks(system, second)
    if first is not second:
        system = Paired.of(system, _treated(system, first, features.flat))
        missed, treated = system.missed(residual), system.treated
        noise += system.ratio * float(missed @ treated.gram @ missed) / treated.count
    return doubted(replace(system, noise=noise), start, first is not second), start


def _treated(system: System, space: Workspace, freedom: float) -> System:
    """The same columns in stage I's own sample, where only stage I was fitted."""
    gram, effects = space.summer.products(system.source)
    return replace(
        system,
        effects=effects,
        gram=gram,
        count=space.summer.rows.count,
        worth=space.worth,
        design_effect=space.design_effect,
        absorbed_freedom=absorbed_freedom(system.schema, space.summer.rows),
        learnt_freedom=freedom,
    )
