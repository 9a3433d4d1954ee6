"""The reference's stage I: what the instruments add to each factor, learnt from other rows.

The ridge regressions leave out each row in turn, with its copies. They are fitted on the pulls as
they are, and read at the pulls from other rows. Fitted on the latter, they would find a row's own
treatment in the gap between those and its instruments.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import MOST_LEVERAGE, NEGLIGIBLE_DIRECTION
from npivo.curve.nodes import Evaluation
from npivo.gp.algebra import spans
from npivo.gp.ridge_path import RidgePath
from npivo.nuisance.workspace import Workspace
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
        leverage = (
            self.row_weight * block.weights[:, None] * (basis**2 @ (1 / regression.precisions))
        )
        leverage = np.minimum(leverage, MOST_LEVERAGE)
        return np.asarray(leverage / (1 - leverage) * residuals)


def fit_reference_embedding(space: Workspace, predictors: Predictors) -> ReferenceEmbedding:
    inputs = predictors.features.inputs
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
    return ReferenceEmbedding(predictors, regressions, effects, space.worth * space.copies)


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
