"""The residuals of rows with like covariates, by which averages measure what no learner removed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.data.memory import MemoryRows
from npivo.data.rows import Block
from npivo.default.design import Design
from npivo.default.layout import controls
from npivo.default.workspace import Workspace
from npivo.gp.terms import Term, shortest_lengthscales
from npivo.rows.cells import Cells, Neighbours, make_cells
from npivo.rows.sums import Columns, LevelEffects

_LONGEST, _SHORTEST = 8.0, 1.0  # the lengthscales that set the cells' shape
_SUSPECT_T = 2.0


@dataclass(frozen=True)
class NeighbourResiduals:
    coefficients: Floats
    effects: LevelEffects
    neighbours: Neighbours | None = None

    def own(self, block: Block, columns: Floats) -> Floats:
        """From f's columns."""
        return block.y - columns @ self.coefficients - self.effects(block)[:, 0]

    def __call__(self, block: Block, columns: Floats, copies: float) -> Floats:
        assert self.neighbours is not None
        return self.neighbours(block, self.own(block, columns), copies)


def neighbour_residuals(
    space: Workspace, design: Design, coefficients: Floats
) -> NeighbourResiduals | None:
    features = design.features
    terms = (*features.covariate_terms, *(t for each in features.learnt for t in each.terms))
    pulls = [partial(_pull, design, x) for x in space.layout.x]
    return residuals_nearby(space, terms, pulls, features, coefficients)


def residuals_nearby(
    space: Workspace,
    terms: tuple[Term, ...],
    pulls: list[partial[Floats]],
    features: Columns,
    coefficients: Floats,
) -> NeighbourResiduals | None:
    """None where neighbours' instruments show nothing in common that the lean has missed."""
    layout, rows = space.layout, space.summer.rows
    if not len(layout.o):
        return None
    lengthscales = shortest_lengthscales(terms, len(layout.owners))[layout.o]
    # The outcome breaks ties, so that the columns' order does not.
    ties = 1e-6 * np.abs(space.sample.y @ space.sample.o) / len(space.sample)
    importance = 1 / lengthscales.clip(_SHORTEST, _LONGEST) + ties
    sample = space.large_sample
    coarse = make_cells(sample, len(sample), importance)
    if not any(_clumped(space, coarse, pull) for pull in pulls):
        return None
    effects = space.summer.products(partial(_residuals, features, coefficients))[1]
    residuals = NeighbourResiduals(coefficients, effects)
    own = partial(_own, features, residuals)
    cells = make_cells(sample, rows.count, importance)
    return replace(residuals, neighbours=Neighbours.of(rows, cells, own))


def _pull(design: Design, column: int, block: Block) -> Floats:
    trend, plain = design.features.trends[column], design.locations[column].plain
    lean = trend.lean(design.features.layout.points(block)) + controls(block) @ trend.linear_lean
    return np.asarray(block.z @ plain - lean * np.linalg.norm(plain))


def _clumped(space: Workspace, cells: Cells, values: partial[Floats]) -> bool:
    sample = space.large_sample
    own = np.concatenate(space.by_block(values))
    marked = MemoryRows(replace(sample, y=own))
    others = Neighbours.of(marked, cells, lambda block: block.y)(sample, own, 1.0)
    products = sample.weights * own * others
    # Each pair of rows is counted twice.
    return bool(products.sum() > _SUSPECT_T * np.sqrt(2) * np.linalg.norm(products))


def _residuals(features: Columns, coefficients: Floats, block: Block) -> Floats:
    return (block.y - features(block) @ coefficients)[:, None]


def _own(features: Columns, residuals: NeighbourResiduals, block: Block) -> Floats:
    return residuals.own(block, features(block))
