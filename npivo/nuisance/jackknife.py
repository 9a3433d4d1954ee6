"""The part of a first stage that a row's own treatment, or its cluster's, put there.

Left in, it carries the row's error into its instrument, and pulls estimates towards least squares.
Taking it out is the jackknife of Angrist, Imbens and Krueger (1999), after the covariates are
partialled out (Ackerberg and Devereux 2009).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import MOST_JACKKNIFE_FOLDS, MOST_LEVERAGE, NEGLIGIBLE_INFORMATION
from npivo.gp.algebra import posterior_factor
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block
from npivo.rows.fold import Columns, Rows
from npivo.rows.levels import LevelEffects


@dataclass(frozen=True)
class Jackknife:
    """For a ridge regression whose last column is the treatment."""

    # On the columns: B, with B B' the instruments' part of the hat matrix; then the residual.
    weights: Floats
    effects: LevelEffects
    row_weight: float  # in the likelihood, of a row with its copies
    pairs: float  # the sum of the hat matrix's squares
    folds: Floats | None = None  # for each fold of clusters, B' times the residuals

    def __call__(self, block: Block, values: Floats) -> Floats:
        """What to subtract from the fitted values, given the block's columns."""
        if self.weights.shape[1] == 1:
            return np.zeros(len(block))
        basis, residuals = self.parts(block, values)
        if self.folds is not None:
            return np.einsum("ij,ij->i", basis, self.folds[_fold(len(self.folds), block)])
        leverage = self.row_weight * block.weights * np.einsum("ij,ij->i", basis, basis)
        leverage = np.minimum(leverage, MOST_LEVERAGE)
        return np.asarray(leverage / (1 - leverage) * residuals)

    def parts(self, block: Block, values: Floats) -> tuple[Floats, Floats]:
        both = self.effects.remove(block, values @ self.weights)
        return both[:, :-1], both[:, -1]

    def by_cluster(self, rows: Rows, columns: Columns, worth: float) -> Jackknife:
        """The same, leaving out whole clusters."""
        if self.weights.shape[1] == 1:
            return self
        count = min(rows.dependence.clusters, MOST_JACKKNIFE_FOLDS)
        table = rows.sums_by_level(partial(_fold, count), count, partial(self._products, columns))
        (scores, sums), mass = np.hsplit(table[:, :-1], 2), table[:, -1]
        # A cluster's leverage is taken as that of its mean row.
        leverage = worth * np.einsum("ij,ij->i", sums, sums) / mass
        kept = 1 - np.minimum(leverage, MOST_LEVERAGE)
        return replace(self, folds=worth * scores / kept[:, None])

    def _products(self, columns: Columns, block: Block) -> Floats:
        basis, residuals = self.parts(block, columns(block))
        return np.column_stack([basis * residuals[:, None], basis, np.ones(len(block))])


def jackknife_of(
    whitened: Floats, given: int, factor: Floats, effects: LevelEffects, row_weight: float
) -> Jackknife:
    """`whitened` has `given` columns in the covariates, then the instruments', then the treatment.
    `factor` leads from their coefficients to those of the raw columns."""
    root = posterior_factor(whitened[:given, :given])
    explained = root.T @ whitened[:given, given:]
    left = whitened[given:, given:] - explained.T @ explained
    lift = np.vstack([-root @ explained, np.eye(len(left))])
    information, directions = np.linalg.eigh(left[:-1, :-1])
    information = information.clip(0)
    directions = directions / np.sqrt(1 + information)
    fitted = left[-1, :-1] @ directions
    residual = lift[:, -1] - lift[:, :-1] @ (directions @ fitted)

    # One direction is free: a single instrument's coefficient only scales it, and does no harm.
    telling = information > NEGLIGIBLE_INFORMATION
    others = np.linalg.qr(fitted[telling, None], mode="complete")[0][:, 1:]
    hat = others.T @ (others * (information / (1 + information))[telling, None])
    own = np.column_stack([lift[:, :-1] @ (directions[:, telling] @ others), residual])
    weights = np.vstack([factor @ own[:-1], own[-1]])
    return Jackknife(weights, effects.combined(weights), row_weight, float(np.sum(hat**2)))


def _fold(count: int, block: Block) -> Integers:
    assert block.cluster is not None
    return block.cluster % count


def instruments_within_clusters(space: Workspace) -> bool:
    """Whether each level of some instrument lies in one cluster, of which no other can tell."""
    layout, sample = space.layout, space.large_sample
    assert sample.cluster is not None
    dummies = sample.z[:, ~layout.continuous[layout.z]].T
    alone = [len(np.unique(sample.cluster[dummy == 1])) == 1 for dummy in dummies]
    return 2 * sum(alone) > len(layout.z)
