"""What the covariates still pass from the instruments to the outcome, after every learner.

A forest finds each row's neighbours in the covariates. If the learners missed nothing, a row's
instrument is unrelated to its neighbours' residuals (Liu, Mukherjee and Robins 2020).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from npivo.arrays import Floats, Integers
from npivo.constants import (
    INTRICATE,
    LEAK_EVIDENCE,
    LEAK_ODDS,
    LEAST_SEEN_LEAK,
    SAMPLE_ROWS,
    SIGHT_POWER,
)
from npivo.gp.forest import held_out_forest
from npivo.gp.surface import ordered_by_contents
from npivo.instrumental.system import System
from npivo.nuisance.workspace import Workspace


def with_leaks(system: System, space: Workspace) -> System:
    layout, sample = space.layout, space.large_sample
    columns = np.setdiff1d(layout.o, np.concatenate([[], *layout.large_factors]))
    if not len(columns):
        return system
    residual = system.model(system.priors).residual(system.select([-1]))
    # What was learnt shows where more may hide, so it stays in the targets that guide the cuts.
    whole = residual.copy()
    whole[system.parts.exogenous] = 0
    wanted = np.hstack([system.centred_pulls(), residual, system.select(system.parts.plain), whole])
    left, guides = np.hsplit(space.by_row(lambda block: system.columns(block) @ wanted), 2)
    inputs = layout.points(sample)[:, columns]
    order, centers, scales = ordered_by_contents(inputs, left[:, -1], sample.weights)
    units = np.arange(len(sample)) if sample.cluster is None else pd.factorize(sample.cluster)[0]
    guides /= guides.std(axis=0) + 1e-300
    nearby = held_out_forest(
        (inputs[:, order] - centers) / scales, guides, left, sample.weights, units
    )
    return replace(system, leaks=_leaks(system, space, left, nearby, units, _sight(inputs)))


def _sight(inputs: Floats) -> float:
    """The least share of a leak that the forest sees. In few dimensions, neighbours are close."""
    rows = inputs[:SAMPLE_ROWS].round(9)
    dimensions = sum(np.log(len(np.unique(column))) for column in rows.T) / np.log(len(rows))
    return float(max(max(dimensions, 1.0) ** -SIGHT_POWER, LEAST_SEEN_LEAK))


def _leaks(
    system: System, space: Workspace, left: Floats, nearby: Floats, units: Integers, sight: float
) -> Floats:
    """The direct effect on the outcome that a unit of each pull may seem to have.

    `left` has the pulls and last the residual, and `nearby` their means among a row's neighbours.
    """
    weights, pulls, near_pulls = space.large_sample.weights, left[:, :-1], nearby[:, :-1]
    products = (near_pulls * left[:, -1:] + pulls * nearby[:, -1:]) / 2
    products = np.array([np.bincount(units, weights * each) for each in products.T])
    # Two rows meet twice, once among each other's neighbours.
    seen, noise = products.sum(axis=1), 2 * np.sum(products**2, axis=1) + 1e-300
    if space.summer.rows.dependence.cov_type == "HAC":
        noise *= space.design_effect / space.large_worth
    intricacy = (1 + system.unlearnt[0] ** 2) / (INTRICATE**2 + system.unlearnt[0] ** 2)
    log_odds = np.log(LEAK_ODDS * intricacy) + LEAK_EVIDENCE * seen**2 / noise
    within_sight = sight * (weights @ pulls**2) + (weights @ (pulls * near_pulls)).clip(0)
    return np.asarray(seen * np.sqrt(expit(log_odds)) / (within_sight + 1e-300))
