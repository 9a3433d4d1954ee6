"""Lengthscales and amplitudes of a sum of kernels, and which of them the sample supports."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import (
    FIRST_TUNING_ROWS,
    FLAT_LIKELIHOOD,
    IDLE_AMPLITUDE,
    IDLE_RANK,
    IDLE_RANK_DIVISOR,
    LONG_LENGTHSCALE,
    TUNING_STEPS,
    TYPICAL_LENGTHSCALE,
    UNCONVERGED_GAIN,
    UNCONVERGED_GAIN_PER_ROW,
    VARIABLES_PER_PRICE,
)
from npivo.gp.evidence import climb
from npivo.gp.likelihood import Likelihood, Tuned, TuningProblem
from npivo.gp.terms import KernelTerm, landmark_luck, unplaced_bumps


def typical_lengthscale(variables: int) -> float:
    """Where tuning starts. Squared distances grow with the number of variables."""
    return float(TYPICAL_LENGTHSCALE * np.sqrt(variables))


def tune(
    problem: TuningProblem,
    terms: list[KernelTerm],
    seed: int,
    thorough: bool = True,
    essential: Integers | None = None,
) -> Tuned:
    """Climb the marginal likelihood from the terms' present lengthscales and amplitudes.

    A term that has not earned its lengthscales by the last run comes back untuned, as `idle`.
    `essential` columns are never switched off.
    """
    part = problem.thinned(FIRST_TUNING_ROWS)
    for steps in TUNING_STEPS if thorough else TUNING_STEPS[-1:]:
        terms = _run(part, terms, seed, steps)[0]
    likelihood = Likelihood(problem, terms if part is problem else _placed(problem, terms, seed))
    earned = _earned(likelihood)
    idle = [_untuned(term) for term, kept in zip(terms, earned, strict=True) if not kept]
    terms, sensitivities, gain = _run(
        problem, list(compress(likelihood.terms, earned)), seed, TUNING_STEPS[-1]
    )
    narrowed = [_narrowed(*each, essential) for each in zip(terms, sensitivities, strict=True)]
    idle += [_untuned(old) for old, new in zip(terms, narrowed, strict=True) if new is not old]
    slack = UNCONVERGED_GAIN_PER_ROW * problem.weights.sum()
    return replace(
        Likelihood(problem, terms).fit(),
        narrowed=tuple(narrowed),
        idle=tuple(idle),
        converged=gain < max(UNCONVERGED_GAIN, slack),
    )


def _placed(problem: TuningProblem, terms: list[KernelTerm], seed: int) -> list[KernelTerm]:
    luck = landmark_luck(len(problem.target), seed)
    return [term.relocated(problem.points, luck, problem.weights.sum()) for term in terms]


def _run(
    problem: TuningProblem, terms: list[KernelTerm], seed: int, steps: int
) -> tuple[list[KernelTerm], list[Floats], float]:
    """The terms, the likelihood's curvature in each column's lengthscale, and the gain left."""
    if not terms:
        return [], [], 0.0
    likelihood = Likelihood(problem, _placed(problem, terms, seed))
    logs, gain = climb(
        likelihood.derivatives, likelihood.start, likelihood.is_amplitude, steps, likelihood.lowest
    )
    sensitivities = [
        member @ likelihood.sensitivity[span][1:]
        for member, span in zip(likelihood.members, likelihood.parameters, strict=True)
    ]
    return likelihood.terms_at(logs), sensitivities, gain


def _earned(likelihood: Likelihood) -> list[bool]:
    """Whether each term adds more evidence than tuning its lengthscales would find in noise.

    Terms leave one at a time, since two that do the same work would each seem idle.
    """
    ridge, terms, columns = likelihood.present[0], likelihood.terms, likelihood.columns
    kept = [True] * len(terms)
    while any(kept):
        margins = {
            at: ridge.log_bayes_factor(columns[at]) - _price(terms[at])
            for at in compress(range(len(terms)), kept)
        }
        weakest = min(margins, key=margins.__getitem__)
        if margins[weakest] > 0:
            break
        kept[weakest], ridge = False, ridge.without(columns[weakest])
    return kept


def _price(term: KernelTerm) -> float:
    """The evidence that noise yields when lengthscales are tuned, and chosen among many."""
    variables = len(np.unique(term.owners))
    tuned = len(np.unique(term.owners[term.bumps.lengthscales < LONG_LENGTHSCALE]))
    return float(1 + variables / VARIABLES_PER_PRICE + tuned * (1 + np.log(variables) / 2))


def _narrowed(term: KernelTerm, sensitivity: Floats, essential: Integers | None) -> KernelTerm:
    lengthscales = term.bumps.lengthscales
    fixed = np.isin(term.bumps.columns, [] if essential is None else essential)
    used = fixed | (lengthscales < LONG_LENGTHSCALE) | (sensitivity > FLAT_LIKELIHOOD)
    used |= lengthscales == lengthscales[~fixed].min(initial=np.inf)
    return term if used.all() else term.restricted(used)


def _untuned(term: KernelTerm) -> KernelTerm:
    bumps = unplaced_bumps(term.bumps.columns, typical_lengthscale(len(np.unique(term.owners))))
    rank = max(min(term.max_rank, IDLE_RANK), term.max_rank // IDLE_RANK_DIVISOR)
    return replace(term, bumps=bumps, amplitude=IDLE_AMPLITUDE, max_rank=rank)
