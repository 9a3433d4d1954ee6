"""Lengthscales for f, from a control-function regression on the sample.

Only the kernels are kept. What f is, is settled later, where the instruments can overrule it.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import (
    COVERING_LENGTHSCALE,
    JOINT_HINT_STRETCH,
    LONGEST_TREATMENT_HINT,
    PART_AMPLITUDE,
    PART_RANK,
    RANK_OF_CONTROL,
    RANK_OF_JOINT,
    RANK_OF_TREATMENT,
    RANK_OF_VARYING_CONTROL,
    TUNING_SEED,
)
from npivo.default.location import Location, locate
from npivo.gp.fitted import Fitted
from npivo.gp.likelihood import Tuned, TuningProblem
from npivo.gp.terms import KernelTerm
from npivo.gp.tuning import tune
from npivo.instrumental.names import (
    CONTROL,
    COVARIATES,
    INTERACTION,
    JOINT,
    SLOPE,
    TREATMENT,
    VARYING_CONTROL,
)
from npivo.nuisance.layout import Layout, controls
from npivo.nuisance.means import beyond_kernels, find_hints, smooth_terms
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block


def tune_pilot(space: Workspace, points: Floats, learnt: tuple[Fitted, ...]) -> Tuned:
    flat = np.hstack([controls(space.sample), _flat(space.layout, learnt, points)])
    problem = space.problem(points, flat, space.sample.y, outcome=True)
    return space.choices.tuned("pilot", problem, partial(_search, space, problem))


def _search(space: Workspace, problem: TuningProblem) -> Tuned:
    layout, points = space.layout, problem.points
    x, o, curved = layout.x, layout.o, layout.curved
    # An interaction that is even in x shows only beside a measure of x's distance from its mean.
    distances = np.abs(points[:, curved])
    by = np.hstack([points[:, x], distances - distances.mean(axis=0)])
    hints, *slope_hints = find_hints(space, problem, np.concatenate([x, o]), by)
    softer, bends = (JOINT_HINT_STRETCH * hints, hints.clip(0, LONGEST_TREATMENT_HINT))
    shared = np.minimum.reduce([softer, *slope_hints])
    several = len(np.unique(layout.owners[x])) > 1
    split = 1 / np.sqrt(len(x))

    terms = smooth_terms(space, COVARIATES, o, hints, 1.0)
    terms += [space.term(TREATMENT, x[[a]], RANK_OF_TREATMENT, bends) for a in curved]
    if several:
        terms.append(space.term(JOINT, x, RANK_OF_JOINT))
    if len(o):
        terms += [
            space.term(SLOPE, o, split, np.minimum(softer, slope_hints[a]), int(a)) for a in x
        ]
        if len(curved) or several:
            terms.append(space.term(INTERACTION, np.concatenate([x, o]), 1.0, shared))
    terms += [space.term(CONTROL, layout.standardised[[a]], RANK_OF_CONTROL) for a in curved]
    for a in x:
        given = np.concatenate([o, layout.z, layout.index[[a]]])
        share = RANK_OF_VARYING_CONTROL * split
        terms.append(space.term(VARYING_CONTROL, given, share, None, int(layout.deviation[a])))
    return tune(problem, terms, TUNING_SEED, essential=x)


def _flat(layout: Layout, learnt: tuple[Fitted, ...], points: Floats) -> Floats:
    trends = (each(points) for each in learnt)
    return np.column_stack([points[:, layout.x], points[:, layout.deviation], *trends])


def outcome_surface(
    space: Workspace, locations: tuple[Location, ...], learnt: tuple[Fitted, ...], tuned: Tuned
) -> Fitted:
    """What the covariates do to the outcome beyond the pilot's kernels."""
    own = tuple(term for term in tuned.terms if term.name == COVARIATES)
    pairs = zip(tuned.terms, tuned.coefficients, strict=True)
    others = [Fitted((term,), (values,)) for term, values in pairs if term.name != COVARIATES]
    target = partial(_outcome, space.layout, locations, learnt, sum(others, Fitted()))
    return beyond_kernels(space.afresh, target, own)


def _outcome(
    layout: Layout,
    locations: tuple[Location, ...],
    learnt: tuple[Fitted, ...],
    others: Fitted,
    block: Block,
) -> Floats:
    points = locate(layout, locations, block)[0]
    return np.column_stack([_flat(layout, learnt, points), others(points), block.y])


def separated_terms(layout: Layout, tuned: Tuned) -> tuple[KernelTerm, ...]:
    """The pilot's terms, with the interaction's constant and linear parts in x as their own terms.

    Each kind of shape then has its own columns, so that a test can leave out just one kind.
    """
    terms = list(tuned.narrowed)
    interactions = [term for term in terms if term.name == INTERACTION]
    for interaction in interactions:
        along_o = interaction.restricted(np.isin(interaction.bumps.columns, layout.o))
        along_o = replace(
            along_o,
            amplitude=PART_AMPLITUDE * along_o.amplitude,
            max_rank=int(PART_RANK * along_o.max_rank),
        )
        for name, multiplier in ((COVARIATES, None), *((SLOPE, int(a)) for a in layout.x)):
            part = replace(along_o, name=name, multiplier=multiplier)
            if not any(_covers(term, part) for term in terms):
                terms.append(part)
    for idle in tuned.idle:
        # One kernel in x multiplies a kernel in o, at most.
        if not (idle.name == INTERACTION and interactions):
            terms += [] if any(_covers(term, idle) for term in terms) else [idle]
    return tuple(sorted(terms, key=lambda term: (term.multiplier or 0, term.bumps.columns[0])))


def _covers(term: KernelTerm, other: KernelTerm) -> bool:
    """Whether a term can already do all that another of its kind would."""
    own = dict(zip(term.bumps.columns, term.bumps.lengthscales, strict=True))
    longest = COVERING_LENGTHSCALE * other.bumps.lengthscales
    wanted = zip(other.bumps.columns, longest, strict=True)
    alike = (term.name, term.multiplier) == (other.name, other.multiplier)
    return alike and all(own.get(column, np.inf) < length for column, length in wanted)
