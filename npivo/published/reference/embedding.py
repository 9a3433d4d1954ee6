"""The reference's stage I: what the instruments add to each factor, learnt from other rows.

The ridge regressions leave out each row in turn with its copies, or else each fold of clusters.
They are fitted on the pulls as they are, and read at the pulls from other rows. Fitted on the
latter, they would find a row's own treatment in the gap between those and its instruments.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import MOST_LEVERAGE, NEGLIGIBLE_DIRECTION, REFERENCE_FOLDS
from npivo.curve.nodes import Evaluation
from npivo.gp.algebra import spans
from npivo.gp.ridge_path import RidgePath
from npivo.nuisance.workspace import Workspace
from npivo.published.halves import cluster_folds
from npivo.published.reference.predictors import Predictors
from npivo.published.reference.spreads import spreads
from npivo.rows.block import Block
from npivo.rows.levels import LevelEffects


def has_treatments(block: Block) -> bool:
    """False for the rows of stage II's own sample."""
    return not np.isnan(block.x[:1]).any()


@dataclass(frozen=True)
class _FactorRegression:
    """Of some factors on the predictors, each factor with its own penalty."""

    targets: slice
    coefficients: Floats
    directions: Floats  # shrunk combinations of the predictors, orthogonal to all others
    information: Floats  # their sums of squares
    precisions: Floats  # (directions, targets)
    by_fold: Floats | None = None  # (folds, directions, targets): each fold's part in the fit

    @property
    def pairs(self) -> Floats:
        """For each target, the sum of the hat matrix's squares."""
        return np.sum((self.information[:, None] / self.precisions) ** 2, axis=0)


@dataclass(frozen=True)
class ReferenceEmbedding:
    predictors: Predictors
    regressions: tuple[_FactorRegression, ...]  # of the treatments, and of any other factors
    effects: LevelEffects  # on the predictors, then on the factors
    row_weight: float  # in the likelihood, of a row with its copies
    folds: Integers | None  # by cluster

    def __call__(self, at: Evaluation) -> tuple[Floats, Floats, Floats]:
        """The centred pulls, each factor's prediction, and the instruments' part in that."""
        block, values, pulls = at.block, self.predictors(at), self.predictors.pull_columns
        coefficients = np.hstack([each.coefficients for each in self.regressions])
        shifts = values[:, : pulls.stop] @ coefficients[: pulls.stop]
        resting = values[:, pulls.stop :] @ coefficients[pulls.stop :]
        within = values
        if len(self.effects.starts):
            of_predictors, of_factors = np.hsplit(self.effects(block), [len(coefficients)])
            within, resting = values - of_predictors, resting + of_factors
            resting -= of_predictors @ coefficients
        if has_treatments(block):
            residuals = at.value(self.predictors.features.inputs.factors) - shifts - resting
            if (own_parts := self.predictors.own_parts(at)).any():
                values = self.predictors(at, own_parts)
                shifts = values[:, : pulls.stop] @ coefficients[: pulls.stop]
            for each in self.regressions:
                shifts[:, each.targets] -= self._own_part(each, block, within, residuals)
        return values[:, pulls], resting + shifts, shifts

    def _own_part(
        self, regression: _FactorRegression, block: Block, within: Floats, residuals: Floats
    ) -> Floats:
        basis, residuals = within @ regression.directions, residuals[:, regression.targets]
        if self.folds is None or regression.by_fold is None:
            leverage = (
                self.row_weight * block.weights[:, None] * (basis**2 @ (1 / regression.precisions))
            )
            leverage = np.minimum(leverage, MOST_LEVERAGE)
            return np.asarray(leverage / (1 - leverage) * residuals)
        own, folds = np.empty(residuals.shape), self.folds[block.cluster]
        for fold, part in enumerate(regression.by_fold):
            own[folds == fold] = basis[folds == fold] @ part
        return own


def fit_reference_embedding(space: Workspace, predictors: Predictors) -> ReferenceEmbedding:
    rows, inputs = space.summer.rows, predictors.features.inputs
    gram, effects = space.summer.products(predictors.with_factors)
    gram = gram * space.worth
    jolts = _jolts(space, predictors)
    gram[: len(jolts), : len(jolts)] += jolts
    groups = spans([inputs.treatments.width, inputs.treatment_modes.width])
    regressions = tuple(
        _regress(space, predictors, gram, effects, targets)
        for targets in groups
        if targets.stop > targets.start
    )
    embedding = ReferenceEmbedding(
        predictors, regressions, effects, space.worth * space.copies, None
    )
    if not rows.dependence.clusters:
        return embedding
    embedding = replace(embedding, folds=cluster_folds(rows, REFERENCE_FOLDS))
    sums = zip(regressions, rows.sum(partial(_fold_sums, embedding)), strict=True)
    return replace(embedding, regressions=tuple(_by_fold(r, s * space.worth) for r, s in sums))


def _jolts(space: Workspace, predictors: Predictors) -> Floats:
    """The products of what the predictors change by when the pulls come from other rows.

    As a penalty, they keep a pull and a kernel from cancelling each other at the pulls as they are.
    At the others, what was left over would be a multiple of the row's own error.
    """
    at = Evaluation(space.sample)
    change = predictors(at, predictors.own_parts(at)) - predictors(at)
    weights = space.sample.weights * space.effective_rows / len(change)
    return np.asarray((change.T * weights) @ change)


def _regress(
    space: Workspace, predictors: Predictors, gram: Floats, effects: LevelEffects, targets: slice
) -> _FactorRegression:
    features, pulls = predictors.features, predictors.pull_columns
    width, flat = pulls.stop + features.known.width, pulls.stop + features.flat
    columns = width + np.r_[targets]
    scale = np.ones(width)
    scale[: pulls.start] = spreads(space, predictors, gram, effects, np.r_[targets])
    own = gram[:width, :width] * np.outer(scale, scale)
    # The kernels in the covariates may be as large as the noise.
    own[range(flat, width), range(flat, width)] += 1.0
    ridge, crosses = RidgePath(own, pulls.start), gram[columns, :width] * scale
    penalties = np.array(
        [
            ridge.evidence(cross, gram[at, at], space.effective_rows, 1.0, 1.0).penalty
            for cross, at in zip(crosses, columns, strict=True)
        ]
    )
    coefficients = np.column_stack(list(map(ridge.solve, crosses, penalties)))
    kept = ridge.values > NEGLIGIBLE_DIRECTION * penalties.min()
    return _FactorRegression(
        targets,
        scale[:, None] * coefficients,
        scale[:, None] * ridge.directions[:, kept],
        ridge.values[kept],
        ridge.values[kept, None] + penalties,
    )


def _fold_sums(embedding: ReferenceEmbedding, block: Block) -> tuple[Floats, ...]:
    """For each regression and fold, the directions' products with them and with the residuals."""
    assert embedding.folds is not None
    values = embedding.effects.remove(block, embedding.predictors.with_factors(block))
    values *= np.sqrt(block.weights)[:, None]
    within, factors = np.hsplit(values, [len(embedding.regressions[0].coefficients)])
    members, sums = (embedding.folds[block.cluster] == np.arange(REFERENCE_FOLDS)[:, None], [])
    for each in embedding.regressions:
        basis = within @ each.directions
        both = np.hstack([basis, factors[:, each.targets] - within @ each.coefficients])
        sums.append(np.stack([basis[member].T @ both[member] for member in members]))
    return tuple(sums)


def _by_fold(regression: _FactorRegression, sums: Floats) -> _FactorRegression:
    grams, scores = np.split(sums, [sums.shape[1]], axis=2)
    parts = [
        np.linalg.solve(np.diag(precision) - grams, scores[:, :, [target]])
        for target, precision in enumerate(regression.precisions.T)
    ]
    return replace(regression, by_fold=np.dstack(parts))
