"""The default estimator's f."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.data.schema import Variable
from npivo.default.features import Features
from npivo.default.overlap import Overlap
from npivo.gp.algebra import spans
from npivo.rows.sums import LevelEffects

# Beyond the data, f may leave its fitted course by this many of the outcome's standard deviations
# for each of an input's.
_UNSEEN_SLOPE = 0.5


@dataclass(frozen=True)
class TunedCurve:
    columns: Features
    coefficients: Floats
    column_effects: LevelEffects
    outcome_effects: LevelEffects
    level_variances: Floats  # of each absorbed level's own effect
    noise: float  # the unit of the terms' amplitudes
    surface_variance: float  # of the error in what was learnt beyond the kernels
    ranges: Floats  # (2, columns of x and o): their least and greatest values
    overlap: Overlap

    def features(self, block: Block) -> Floats:
        return self.column_effects.remove(block, self.columns(self.overlap.held(block)))

    def slope_features(self, block: Block, variable: Variable) -> Floats:
        held, layout = self.overlap.held(block), self.columns.layout
        slopes = self.columns.slope(held, layout.column_of(variable))
        for at, column in enumerate(self.overlap.columns):
            drift = self.overlap.drift(block, variable.start)[:, at]
            moved, along = drift != 0, int(np.argmax(layout.treatment_columns == column))
            slopes[moved] += drift[moved, None] * self.columns.slope(held.take(moved), along)
        return slopes

    def offset(self, block: Block) -> Floats:
        return self.outcome_effects(block)[:, 0]

    def offset_variance(self, block: Block) -> Floats:
        """Of what the landmarks cannot represent, what lies beyond the data, and level effects."""
        points = self.columns.layout.points(block)
        inputs = np.hstack([block.x, block.o])
        beyond = inputs - inputs.clip(*self.ranges)
        variance = self.surface_variance + _UNSEEN_SLOPE**2 * (beyond**2).sum(axis=1)
        blocks = spans(self.columns.main_widths, sum(self.columns.exogenous_widths))[1:]
        for waves, span in zip(self.columns.waves, blocks, strict=False):
            variance += waves.unresolved_variance(self.coefficients[span])
        products = (product.term for product in self.columns.products)
        for term in (*self.columns.covariate_terms, *products):
            kept = term.bumps(points) @ term.bumps.whitener()
            lost = (1 - np.einsum("ij,ij->i", kept, kept)).clip(0)
            size = 1.0 if term.multiplier is None else points[:, term.multiplier] ** 2
            variance += self.noise * term.amplitude * size * lost
        if len(self.overlap.columns):
            run_on = self.columns(block) - self.columns(self.overlap.held(block))
            variance += (run_on @ self.coefficients) ** 2
        levels = block.absorbed + self.outcome_effects.starts
        return np.asarray(variance + self.level_variances[levels].sum(axis=1))
