"""The two ridge regressions of the low-rank estimator, from sums over blocks of rows."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.published.design import Design
from npivo.published.ridge import Evidence, Ridge
from npivo.published.samples import Samples, half_of


class StageOne:
    """Regressions of the design's targets on its first `width` predictors, or on all of them."""

    def __init__(self, grams: Floats, crosses: Floats, rank: int, width: int | None = None) -> None:
        self.grams, self.crosses = grams[:, :width, :width], crosses[:, :width]  # by half
        self.rank = rank

    @classmethod
    def of(cls, design: Design, samples: Samples) -> StageOne:
        grams, crosses = samples.treated.sum(partial(_stage_one_sums, design))
        return cls(grams, crosses, design.first.rank)

    def published(self, design: Design) -> StageOne:
        """The same, on the basis and any controls alone."""
        units = design.units
        width = self.grams.shape[1] - len(units.z.scale) - len(units.o.scale)
        return StageOne(self.grams, self.crosses, self.rank, width - (not units.has_controls))

    def weight(self, halves: slice) -> float:
        """The rows' total weight, which the intercept's column holds."""
        return float(self.grams[halves, self.rank, self.rank].sum())

    @cached_property
    def validation(self) -> tuple[float, float]:
        """The penalty with which each half predicts the other best, and its loss."""
        grid = self._ridges[0].grid
        loss = sum(
            ridge.held_out_loss(self.crosses[own], self.grams[1 - own], self.crosses[1 - own], grid)
            for own, ridge in enumerate(self._ridges)
        )
        return float(grid[np.argmin(loss)]), float(np.min(loss))

    def solve(self, halves: slice, penalty: float) -> Floats:
        return self.ridge(halves).solve(self.crosses[halves].sum(axis=0), penalty)

    def solve_each_half(self) -> Floats:
        pairs = zip(self._ridges, self.crosses, strict=True)
        return np.stack([ridge.solve(cross, self.validation[0]) for ridge, cross in pairs])

    def ridge(self, halves: slice) -> Ridge:
        return Ridge(self.grams[halves].sum(axis=0), self.rank)

    @cached_property
    def _ridges(self) -> list[Ridge]:
        return [Ridge(gram, self.rank) for gram in self.grams]


def _stage_one_sums(design: Design, block: Block) -> tuple[Floats, ...]:
    grams, crosses = [], []
    for half in (half_of(block, 0), half_of(block, 1)):
        root = np.sqrt(half.weights)[:, None]
        predictors = design.predictors(half) * root
        grams.append(predictors.T @ predictors)
        crosses.append(predictors.T @ (design.targets(half) * root))
    return np.stack(grams), np.stack(crosses)


class PublishedStages:
    """Stage I with the penalty xi, or the best one, and the sums that stage II needs."""

    def __init__(self, design: Design, samples: Samples, xi: float | None) -> None:
        self.stage_one = sums = StageOne.of(design, samples)
        stage_one, m = sums.published(design), sums.weight(samples.stage_one_halves)
        self.xi = stage_one.validation[0] / m if xi is None else xi
        embedding = stage_one.solve(samples.stage_one_halves, m * self.xi)
        summand = partial(_stage_two_sums, design, embedding, samples.second is None)
        products, n = samples.outcomes.sum(summand)
        self.n = float(n)
        self._ridge = Ridge(products[:-1, :-1], design.second.rank)
        self._cross, self._squares = products[:-1, -1], float(products[-1, -1])
        self._design_effect, self._diagonal = samples.design_effect, design.second.mean_diagonal

    def evidence(self) -> Evidence:
        return self._ridge.evidence(
            self._cross, self._squares, self.n, self._design_effect, self._diagonal
        )

    def solve(self, lam: float) -> Floats:
        """The coefficients of stage II's basis, then those of any controls."""
        return self._ridge.solve(self._cross, self.n * lam)


def _stage_two_sums(
    design: Design, embedding: Floats, is_split: bool, block: Block
) -> tuple[Floats, ...]:
    block, basis, units = half_of(block, 1) if is_split else block, design.second, design.units
    predicted = design.predictors(block)[:, : len(embedding)] @ embedding[:, : basis.rank]
    columns = [(predicted * basis.covariate(units.o(block.o))) @ basis.whitening]
    if units.has_controls:
        columns.append(units.controls(block))
    scaled = np.column_stack([*columns, block.y + units.level]) * np.sqrt(block.weights)[:, None]
    return scaled.T @ scaled, np.array(block.weights.sum())
