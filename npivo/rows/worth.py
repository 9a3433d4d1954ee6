"""What a row is worth as evidence, given its weight, its copies and its dependence on others."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.constants import COPIES_SHARE
from npivo.gp.screening import linear_coefficients
from npivo.rows.block import Block
from npivo.rows.fold import Columns, Rows
from npivo.rows.levels import LevelEffects


def observed(block: Block) -> Floats:
    """x, z, a constant, o, the linear controls and y."""
    parts = block.x, block.z, np.ones(len(block)), block.o, block.linear, block.y
    return np.nan_to_num(np.column_stack(parts))  # each of two samples lacks x or y


def weighting_effect(rows: Rows) -> float:
    """Kish's design effect of unequal weights."""
    return float(rows.sum(_squared_weights)[0]) / rows.count


def _squared_weights(block: Block) -> tuple[Floats]:
    return (np.asarray(block.weights @ block.weights),)


def mean_copies(block: Block) -> float:
    """How many times the typical row occurs, where it is a copy and no coincidence.

    Rows of discrete data also agree by chance. But then many pairs agree in (z, o) alone, and many
    in (x, y) alone, whereas copies are all of one of those kinds of pair.
    """
    if np.isnan(block.x).any() or np.isnan(block.y).any():
        return 1.0
    given = np.hstack([block.z, block.o, block.linear, block.absorbed])
    sides = [_row_codes(side) for side in (given, np.column_stack([block.x, block.y]))]
    whole, *partial_pairs = map(_pairs, (_row_codes(np.column_stack(sides)), *sides))
    return 1 + whole / len(block) if whole >= COPIES_SHARE * min(partial_pairs) else 1.0


def without_copies(block: Block) -> Block:
    """One row for each set of copies, with their weight; the weights keep a mean of 1."""
    codes = _row_codes(np.hstack([observed(block), block.absorbed]))
    weights = np.bincount(codes, block.weights)
    merged = block.take(np.unique(codes, return_index=True)[1])
    return replace(merged, weights=weights / weights.mean())


def _row_codes(values: Floats) -> np.ndarray:
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False)
    return hashes.factorize()[0]


def _pairs(codes: np.ndarray) -> int:
    counts = np.bincount(codes)
    return int(counts @ (counts - 1))


def design_effects(rows: Rows, sample: Block, effects: LevelEffects | None) -> Floats:
    """By how much dependence raises the variance of each score of a linear regression on z, a
    constant, o and the linear controls (Rao and Scott 1981): a row for each column of x, then y."""
    values = _within(effects, sample)
    exogenous = slice(sample.x.shape[1], -1)
    found = np.ones((sample.x.shape[1] + 1, values[:, exogenous].shape[1]))
    if rows.dependence.cov_type not in ("cluster", "HAC"):
        return found
    for target, own in zip((*range(sample.x.shape[1]), -1), found, strict=True):
        fitted = linear_coefficients(values[:, exogenous], values[:, target], sample.weights)
        own[:] = inflation(rows, partial(_regression_scores, effects, exogenous, target, fitted))
    return found


def inflation(rows: Rows, scores: Columns) -> Floats:
    """The variance of each sum of centred scores, over what independent rows would give."""
    dependent = np.diagonal(rows.score_moments(scores)[1])
    (independent,) = rows.sum(partial(_squared_scores, scores))
    varies = independent > 1e-9 * independent.max()
    return np.asarray(np.divide(dependent, independent, out=np.ones(len(varies)), where=varies))


def _within(effects: LevelEffects | None, block: Block) -> Floats:
    return effects.remove(block, observed(block)) if effects else observed(block)


def _regression_scores(
    effects: LevelEffects | None, exogenous: slice, target: int, fitted: Floats, block: Block
) -> Floats:
    values = _within(effects, block)
    return values[:, exogenous] * (values[:, target] - values[:, exogenous] @ fitted)[:, None]


def _squared_scores(scores: Columns, block: Block) -> tuple[Floats]:
    return (block.weights**2 @ scores(block) ** 2,)
