"""Stage I's second step: the conditional mean of many functions of x, given the index and spread.

The prior mean is what a location-scale model implies, and the rows correct it where they can.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import (
    CORRECTIONS,
    DISCRETE_INDEX_SPLINES,
    INDEX_SPLINES,
    LOG_SPREAD_UNIT,
    MODEL_HOLDS,
    MOST_SUMMARY_RANKS,
    NOISE_STRATA,
    SIMULATED_ROWS,
    SIMULATION_RIDGE,
    SUMMARY_LENGTHSCALE,
    SUMMARY_RANK,
    SUMMARY_TOLERANCE,
    TUNING_SEED,
)
from npivo.default.features import Modes, principal_modes
from npivo.default.location import Location, locate, set_deviations
from npivo.default.warp import towards_normal
from npivo.gp.algebra import inverse_factor
from npivo.gp.splines import Splines, fit_splines
from npivo.gp.terms import landmark_luck, unplaced_bumps
from npivo.nuisance.layout import Layout
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block

Outputs = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Embedding:
    layout: Layout
    centers: Floats  # of the indices and log spreads
    units: Floats
    splines: tuple[Splines, ...]  # along each index
    joint: Modes
    coefficients: Floats

    def summaries(self, points: Floats, scales: Floats) -> Floats:
        return (
            np.hstack([points[:, self.layout.index], np.log(scales)]) - self.centers
        ) / self.units

    def regressors(self, points: Floats, scales: Floats) -> Floats:
        summaries = self.summaries(points, scales)
        lines = np.ones((len(points), 1)), summaries[:, : len(self.splines)]
        splines = (basis(summaries[:, a]) for a, basis in enumerate(self.splines))
        return np.hstack([*lines, *splines, self.joint(summaries)])


def fit_embedding(space: Workspace, locations: tuple[Location, ...], outputs: Outputs) -> Embedding:
    """`outputs` maps points to the functions to predict, of which the first are x itself."""
    points, scales, _ = locate(space.layout, locations, space.sample)
    embedding = _regressors(space, points, scales)
    prior_mean = _location_scale_mean(space, locations, embedding, points, scales, outputs)
    regressors = embedding.regressors(points, scales)
    ridge = np.eye(regressors.shape[1]) / space.summer.rows.count
    first = inverse_factor((regressors.T * space.sample.weights) @ regressors / len(points) + ridge)
    gram, cross, squares = space.summer.rows.sum(
        partial(_sums, embedding, locations, outputs, prior_mean, first)
    )
    second = inverse_factor(gram + first.T @ first)
    scores = second.T @ cross
    variances = squares / (space.worth * (np.diagonal(gram) + 1e-9)[:, None]) + 1e-30
    kept = _shrinkage(scores, variances, np.diagonal(first) ** -2)
    return replace(embedding, coefficients=prior_mean + first @ second @ (scores * kept))


def _plain(locations: tuple[Location, ...]) -> Integers:
    """The treatment columns whose index is their own conditional mean."""
    return np.flatnonzero([location.warp is None for location in locations])


def _regressors(space: Workspace, points: Floats, scales: Floats) -> Embedding:
    layout = space.layout
    index = points[:, layout.index]
    centers = np.concatenate([index.mean(axis=0), np.log(scales).mean(axis=0)])
    units = np.append(index.std(axis=0) + 1e-9, [LOG_SPREAD_UNIT] * len(layout.x))
    summaries = (np.hstack([index, np.log(scales)]) - centers) / units
    counts = np.where(layout.continuous, INDEX_SPLINES, DISCRETE_INDEX_SPLINES)
    splines = tuple(fit_splines(summaries[:, a], space.weights, counts[a]) for a in layout.x)
    lengthscale = SUMMARY_LENGTHSCALE * np.sqrt(len(layout.x))
    bumps = unplaced_bumps(np.arange(summaries.shape[1]), lengthscale)
    # Where only one index varies, the splines already span its functions.
    alone = len(layout.x) == 1 and np.ptp(scales) == 0
    rank = 2 if alone else SUMMARY_RANK * min(len(layout.x), MOST_SUMMARY_RANKS)
    luck = landmark_luck(len(points), TUNING_SEED)
    bumps = bumps.relocated(summaries, rank, SUMMARY_TOLERANCE, luck)
    return Embedding(
        layout, centers, units, splines, principal_modes(bumps, summaries), np.empty(0)
    )


def _location_scale_mean(
    space: Workspace,
    locations: tuple[Location, ...],
    embedding: Embedding,
    points: Floats,
    scales: Floats,
    outputs: Outputs,
) -> Floats:
    """Coefficients that hold if x = index + spread * noise, with noise independent of z and o."""
    layout, rng = space.layout, np.random.default_rng(TUNING_SEED)
    noise = np.column_stack(
        [towards_normal(points[:, column], space.weights) for column in layout.standardised]
    )
    order = np.argsort(noise[:, np.argmax(layout.continuous[layout.x])], kind="stable")
    cumulative = np.cumsum(space.weights[order]) / space.weights.sum()
    noise = noise[order]
    rows = slice(None, None, -(-len(points) // SIMULATED_ROWS))
    points, scales = points[rows].copy(), scales[rows]
    regressors, mean = embedding.regressors(points, scales), np.zeros(1)
    for stratum in range(NOISE_STRATA):
        quantiles = (stratum + rng.random(len(points))) / NOISE_STRATA
        deviations = scales * noise[np.searchsorted(cumulative[:-1], quantiles)]
        for x, location in enumerate(locations):
            drawn = points[:, layout.index[x]] + deviations[:, x]
            points[:, x] = location.warp.inverse()(drawn) if location.warp else drawn
        set_deviations(layout, points, deviations, scales)
        mean = mean + outputs(points) / NOISE_STRATA
    gram = regressors.T @ regressors + SIMULATION_RIDGE * np.eye(regressors.shape[1])
    coefficients = np.linalg.solve(gram, regressors.T @ mean)
    plain = _plain(locations)
    coefficients[:, plain] = coefficients[:, -len(layout.x) :] = 0
    coefficients[0, plain] = embedding.centers[plain]
    coefficients[1 + plain, plain] = embedding.units[plain]
    return np.asarray(coefficients)


def _sums(
    embedding: Embedding,
    locations: tuple[Location, ...],
    outputs: Outputs,
    prior_mean: Floats,
    orthonormaliser: Floats,
    block: Block,
) -> tuple[Floats, ...]:
    points, scales, _ = locate(embedding.layout, locations, block)
    regressors = embedding.regressors(points, scales)
    left = outputs(points) - regressors @ prior_mean
    regressors = regressors @ orthonormaliser
    weighted = regressors.T * block.weights
    return weighted @ regressors, weighted @ left, (weighted * regressors.T) @ left**2


def _shrinkage(scores: Floats, variances: Floats, novelty: Floats) -> Floats:
    """The share of each score (regressors, outputs) to keep, averaged over each output's priors.

    `novelty` is each regressor's variance beyond the earlier ones, which shapes those priors.
    Each score has its own variance: an output's noise changes greatly along the index, and one
    pooled variance would take that noise for signal.
    """
    amplitudes = np.geomspace(*CORRECTIONS)[:, None, None] * np.median(variances, axis=0)
    signal = amplitudes * novelty[:, None] / variances
    kept = signal / (1 + signal)
    evidence = (kept * scores**2 / variances - np.log1p(signal)).sum(axis=1) / 2
    evidence += np.log((1 - MODEL_HOLDS) / MODEL_HOLDS / len(signal))
    top = evidence.max(axis=0).clip(0)
    weights = np.exp(evidence - top)
    weights /= weights.sum(axis=0) + np.exp(-top)
    return np.asarray((kept * weights[:, None]).sum(axis=0))
