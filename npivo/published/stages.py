"""The two ridge regressions of the low-rank estimator, from sums over blocks of rows."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from npivo.arrays import Floats
from npivo.gp.evidence import left_over
from npivo.gp.ridge_path import Evidence, RidgePath
from npivo.published.curve import Expansion
from npivo.published.design import StageBases
from npivo.published.samples import Samples
from npivo.rows.block import Block
from npivo.rows.levels import LevelEffects


class StageOne:
    """Regressions of the design's targets on its predictors."""

    def __init__(self, design: StageBases, samples: Samples) -> None:
        self._samples, self._rank = samples, design.first.rank
        self._columns = partial(_stage_one_columns, design)
        targets = design.second.rank + len(design.units.x.scale)
        self._own, self._targets = slice(-targets), slice(-targets, None)

    @cached_property
    def validation(self) -> tuple[float, float]:
        """The penalty with which each half predicts the other best, and its loss."""
        grams, crosses = zip(*(self._split(gram) for gram, _ in self._halves), strict=True)
        ridges = [RidgePath(gram, self._rank) for gram in grams]
        grid = ridges[0].grid
        loss = sum(
            ridge.held_out_loss(crosses[own], grams[1 - own], crosses[1 - own], grid)
            for own, ridge in enumerate(ridges)
        )
        return float(grid[np.argmin(loss)]), float(np.min(loss))

    def solve(self, penalty: float) -> tuple[Floats, LevelEffects]:
        """The predictors' coefficients, and what the absorbed factors add to the predictions."""
        products, effects = self._whole()
        gram, cross = self._split(products)
        coefficients = RidgePath(gram, self._rank).solve(cross, penalty)
        return coefficients, effects.combined(np.vstack([-coefficients, np.eye(cross.shape[1])]))

    @cached_property
    def _halves(self) -> list[tuple[Floats, LevelEffects]]:
        return [half.products(self._columns) for half in self._samples.halves]

    def _whole(self) -> tuple[Floats, LevelEffects]:
        samples = self._samples
        if samples.other is None:
            return self._halves[0]
        if samples.first.levels:
            return samples.first.products(self._columns)
        (one, no_effects), (other, _) = self._halves
        return one + other, no_effects

    def _split(self, products: Floats) -> tuple[Floats, Floats]:
        return products[self._own, self._own], products[self._own, self._targets]


def _stage_one_columns(design: StageBases, block: Block) -> Floats:
    return np.hstack([design.predictors(block), design.targets(block)])


class PublishedStages:
    """Stage I with the penalty xi, or the best one, and the sums that stage II needs."""

    def __init__(self, design: StageBases, samples: Samples, xi: float | None) -> None:
        stage_one, m = StageOne(design, samples), samples.first.weight
        self.xi = stage_one.validation[0] / m if xi is None else xi
        self.n, self._samples, self._basis = samples.second.weight, samples, design.second
        columns = partial(_stage_two_columns, design, *stage_one.solve(m * self.xi))
        products, self._effects = samples.second.products(columns)
        self._ridge = RidgePath(products[:-1, :-1], design.second.rank)
        self._cross, self._squares = products[:-1, -1], float(products[-1, -1])

    def evidence(self) -> Evidence:
        second = self._samples.second
        within = self.n * left_over(second.count, second.levels) / second.count
        given = self._samples.design_effect, self._basis.mean_diagonal
        return self._ridge.evidence(self._cross, self._squares, within, *given)

    def solve(self, lam: float) -> Expansion:
        basis, coefficients = self._basis, self._ridge.solve(self._cross, self.n * lam)
        weights, slopes = np.split(coefficients, [basis.rank])
        levels = self._effects.combined(np.append(-coefficients, 1.0)[:, None])
        points = basis.landmarks, basis.covariate_landmarks
        return Expansion(*points, basis.whitening @ weights, slopes, levels)


def _stage_two_columns(
    design: StageBases, embedding: Floats, effects: LevelEffects, block: Block
) -> Floats:
    basis, units = design.second, design.units
    predicted = design.predictors(block) @ embedding[:, : basis.rank]
    if len(effects.starts):
        predicted += effects(block)[:, : basis.rank]
    features = (predicted * basis.covariate(units.o(block.o))) @ basis.whitening
    return np.column_stack([features, units.controls(block), block.y + units.level])
