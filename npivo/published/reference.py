"""A second fit, against which the published one's error is measured.

The published estimator is biased by both penalties and by the noise in its predicted features, and
shrinks covariates into false instruments. The reference avoids all three. It solves the moments
E[q (y - f)] = 0, where each row's instruments q come from the other half's stage I, so a poor stage
I costs only precision. It has linear terms and further functions of o, all hardly penalised. What
bias its own penalty leaves is counted under a prior that lets f vary at least as much as y does.

With two samples the moments are those of y - E[f | z, o] in the second, less those of
f - E[f | z, o] in the first. That holds if either stage I is right or the samples share one
distribution of (z, o), and each sample adds its noise.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block, Rows
from npivo.published.design import ReferenceDesign
from npivo.published.gains import MomentSystem, Solution
from npivo.published.samples import Samples, half_of
from npivo.published.stages import StageOne

# Prior variances, where that of the kernel part of f is 1.
_LINEAR_PRIOR = 100.0
_COVARIATE_PRIOR = 10.0
_SAMPLED_ROWS = 4000


@dataclass(frozen=True)
class Influence:
    """What each row adds to the error of some combinations of the coefficients."""

    design: ReferenceDesign
    coefficients: Floats
    embeddings: Floats  # by half: the other half's stage I
    gains: Floats  # by half: (instruments, combinations)
    ratios: Floats  # by half: the weight of the rows with an outcome, over twice the half's
    transport: Floats | None  # two samples: how stage I's errors weigh on the second sample

    def combined(self, gradients: Floats) -> Influence:
        transport = None if self.transport is None else self.transport @ gradients.T
        return replace(self, gains=self.gains @ gradients.T, transport=transport)

    def of_treated(self, block: Block, halves: tuple[int, ...] = (0, 1)) -> Floats:
        """The mean of the rows' influences as members of these halves."""
        design = self.design
        predictors, exogenous = design.predictors(block), design.exogenous(block)
        weights = sum(
            design.value(predictors @ self.embeddings[half], exogenous, self.gains[half])
            * (self.ratios[half] / len(halves))
            for half in halves
        )
        expected = block.y
        if self.transport is not None:
            weights += predictors @ self.transport
            expected = self._reduced_form(predictors, exogenous)
        f = design.value(design.targets(block), exogenous, self.coefficients)
        return weights * (expected - f)[:, None]

    def in_own_half(self, block: Block) -> Floats:
        influence = np.empty((len(block), self.gains.shape[2]))
        for half in (0, 1):
            influence[block.group == half] = self.of_treated(half_of(block, half), (half,))
        return influence

    def of_second(self, block: Block) -> Floats:
        predictors, exogenous = self.design.predictors(block), self.design.exogenous(block)
        weights = sum(
            self.design.value(predictors @ embedding, exogenous, gain / 2)
            for embedding, gain in zip(self.embeddings, self.gains, strict=True)
        )
        return weights * (block.y - self._reduced_form(predictors, exogenous))[:, None]

    def _reduced_form(self, predictors: Floats, exogenous: tuple[Floats, Floats]) -> Floats:
        predicted = predictors @ self.embeddings.mean(axis=0)
        return self.design.value(predicted, exogenous, self.coefficients)


@dataclass(frozen=True)
class Reference:
    """The reference fit, with what its variance is made of."""

    influence: Influence
    covariance: Floats
    beyond_scores: Floats  # the part of it that `influence.of_treated` does not show
    total_influence: Floats  # the weighted sum of `influence.of_treated`
    degrees_of_freedom: float

    @property
    def coefficients(self) -> Floats:
        return self.influence.coefficients


def fit_reference(design: ReferenceDesign, samples: Samples) -> Reference:
    stage_one = StageOne.of(design, samples)
    embeddings = stage_one.solve_each_half()[::-1].copy()
    count = samples.outcomes.count
    ratios = np.array([count / (2 * stage_one.weight(slice(h, h + 1))) for h in (0, 1)])
    system, reach = _moments(design, samples, embeddings, 2 * ratios)

    basis, width = design.second, embeddings.shape[2]
    prior = np.full(system.targets.shape[1], _LINEAR_PRIOR)
    prior[: basis.rank] = 1 / basis.mean_diagonal
    prior[width : width + design.covariates.rank] = (
        _COVARIATE_PRIOR / design.covariates.mean_diagonal
    )
    ridge, cross = system.two_stage(prior, samples.design_effect, basis.rank)
    (squares,) = samples.outcomes.sum(lambda block: (np.array(block.weights @ block.y**2),))
    evidence = ridge.evidence(
        cross, float(squares), count, samples.design_effect, basis.mean_diagonal
    )
    prior *= max(evidence.amplitude * basis.mean_diagonal, 1.0)

    def influence_of(solution: Solution) -> Influence:
        gains, transport = solution.gains.transpose(0, 2, 1).copy(), None
        if reach is not None:
            pooled = stage_one.ridge(slice(2))
            transport = pooled.solve(np.mean(reach @ gains, axis=0), stage_one.validation[0])
        return Influence(design, solution.coefficients, embeddings, gains, ratios, transport)

    solution = system.solve(prior, evidence.noise, slice(basis.rank, width))
    influence, fitted = influence_of(solution), solution.degrees_of_freedom
    shared = solution.bias
    if samples.second is not None:
        shared = shared + _noise(samples.second, influence.of_second, fitted)
    covariance = shared + _noise(samples.treated, influence.in_own_half, fitted)
    # Averages see blocks that do not say which half a row was in, and so the mean of both halves'
    # influences. A row's own differs from that mean by half of their difference.
    thin = samples.treated.sample(_SAMPLED_ROWS, 0)
    gap = (influence.of_treated(thin, (0,)) - influence.of_treated(thin, (1,))) / 2
    scale = samples.design_effect * samples.treated.count / len(thin)
    beyond_scores = shared + scale * (gap.T * thin.weights) @ gap
    (total,) = samples.treated.sum(lambda block: (block.weights @ influence.of_treated(block),))
    return Reference(influence, covariance, beyond_scores, total, fitted)


def _moments(
    design: ReferenceDesign, samples: Samples, embeddings: Floats, scales: Floats
) -> tuple[MomentSystem, Floats | None]:
    """Each half's moments at the scale of all outcomes, and their gradient in stage I's errors."""
    by_half = scales[:, None, None]
    if samples.second is None:
        grams, crosses, targets = samples.treated.sum(partial(_one_sample_sums, design, embeddings))
        return MomentSystem(by_half * grams, by_half * crosses, scales[:, None] * targets), None
    grams, crosses, targets, reach = samples.second.sum(partial(_second_sums, design, embeddings))
    missed, own_reach = samples.treated.sum(partial(_first_sums, design, embeddings))
    return MomentSystem(grams, crosses + by_half * missed, targets), reach - by_half * own_reach


def _stacked(halves: Sequence[tuple[Floats, ...]]) -> tuple[Floats, ...]:
    return tuple(np.stack(pair) for pair in zip(*halves, strict=True))


def _one_sample_sums(
    design: ReferenceDesign, embeddings: Floats, block: Block
) -> tuple[Floats, ...]:
    sums = []
    for half, embedding in enumerate(embeddings):
        rows = half_of(block, half)
        exogenous, root = design.exogenous(rows), np.sqrt(rows.weights)[:, None]
        q = design.regressors(design.predictors(rows) @ embedding, exogenous) * root
        real = design.regressors(design.targets(rows), exogenous) * root
        sums.append((q.T @ q, q.T @ real, (rows.y * root[:, 0]) @ q))
    return _stacked(sums)


def _second_sums(design: ReferenceDesign, embeddings: Floats, block: Block) -> tuple[Floats, ...]:
    predictors, exogenous = design.predictors(block), design.exogenous(block)
    root = np.sqrt(block.weights)
    halves = [
        design.regressors(predictors @ each, exogenous) * root[:, None] for each in embeddings
    ]
    mean, y, weighted = (halves[0] + halves[1]) / 2, block.y * root, predictors.T * root
    return _stacked([(q.T @ q, q.T @ mean, y @ q, weighted @ q) for q in halves])


def _first_sums(design: ReferenceDesign, embeddings: Floats, block: Block) -> tuple[Floats, ...]:
    sums = []
    for half, embedding in enumerate(embeddings):
        rows = half_of(block, half)
        predictors, (factor, others) = design.predictors(rows), design.exogenous(rows)
        q = design.regressors(predictors @ embedding, (factor, others)) * rows.weights[:, None]
        missed = design.targets(rows) - predictors @ embeddings.mean(axis=0)
        sums.append((q.T @ design.regressors(missed, (factor, 0 * others)), predictors.T @ q))
    return _stacked(sums)


def _noise(rows: Rows, influence: Callable[[Block], Floats], fitted: float) -> Floats:
    covariance = rows.score_moments(influence)[1]
    if rows.dependence.cov_type in ("HC1", "cluster"):
        # Residuals are smaller than errors, by the parameters that were fitted.
        covariance *= rows.count / max(rows.count - fitted, 1.0)
    return covariance
