"""The instrument-weighted average causal response: 2SLS with flexible controls, jackknifed."""

from __future__ import annotations

import numpy as np

from npivo.constants import CURVED_STRENGTH, WEAK_F
from npivo.fit import Grouping
from npivo.instrumental.debiasing import Debiasing
from npivo.instrumental.groups import Widening, with_groups
from npivo.instrumental.leftovers import covariate_bias
from npivo.instrumental.system import System
from npivo.rows.fold import Rows


def needs_curved_first_stage(system: System) -> bool:
    """Whether a line in the instruments misses most of what they do to some treatment.

    Otherwise the line serves: its weights on the rows are those of 2SLS, and owe nothing to tuning.
    """
    parts, covariates = system.parts, system.covariates_model
    treatments, plain, shifts = (
        covariates.residual(system.select(each))
        for each in (parts.treatments, parts.plain, parts.shifts)
    )

    def strengths(instruments: np.ndarray) -> np.ndarray:
        squares = [
            np.sum(each * (system.gram @ each), axis=0) for each in (instruments, treatments)
        ]
        share = np.sum(instruments * (system.gram @ treatments), axis=0).clip(0) ** 2
        share /= (squares[0] * squares[1]).clip(1e-300)
        return np.asarray(system.count * system.worth * share / (1 - share).clip(1e-12))

    enough = CURVED_STRENGTH * np.maximum(strengths(plain), WEAK_F)
    return bool(np.any(strengths(shifts) > enough))


def weighted_response(
    system: System, rows: Rows, grouping: Grouping, widen: Widening = with_groups
) -> Debiasing:
    """For each group, one response for each treatment column."""
    plain, count = not needs_curved_first_stage(system), system.parts.width
    x, q = system.parts.treatments, system.parts.plain if plain else system.parts.shifts
    if grouping.codes is not None:
        system = widen(system, rows, grouping, plain)[0]
        parts, width = system.parts, grouping.count * count
        x, q = (
            slice(each.stop - width, each.stop) for each in (parts.endogenous, parts.instruments)
        )
    covariates, gram = system.covariates_model, system.gram / system.count
    outcome, treatments, instruments = (covariates.residual(system.select(c)) for c in ([-1], x, q))
    instruments /= np.sqrt(np.sum(instruments * (gram @ instruments), axis=0).clip(1e-300))
    relevance = instruments.T @ gram @ treatments
    representers = instruments @ np.linalg.pinv(relevance, rcond=1e-12).T
    estimates = representers.T @ gram @ outcome[:, 0]
    first_stage = np.linalg.lstsq(instruments.T @ gram @ instruments, relevance, rcond=1e-12)[0]
    return Debiasing(
        system,
        estimates,
        representers,
        outcome[:, 0] - treatments @ estimates,
        treatments - instruments @ first_stage,
        covariate_bias(system, representers),
        covariates.freedom + system.absorbed_freedom + system.learnt_freedom + len(estimates),
        plain,
    )
