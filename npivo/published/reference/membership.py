"""Groups that are given for one sample, as a rule in the covariates that serves for both."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block, Rows
from npivo.default.layout import controls
from npivo.fit import Grouping

_LEAST_AGREEMENT = 0.8
_RIDGE = 1e-6  # a column that is constant within the groups then decides


def by_covariates(rows: Rows, grouping: Grouping) -> Grouping | None:
    """Fisher's linear discriminant, or None where it misplaces much of some group."""
    gram, sums = rows.sum(partial(_sums, grouping))
    sizes = sums[:, 0]
    means = sums[:, 1:] / sizes[:, None]
    within = (gram[1:, 1:] - sums[:, 1:].T @ means) / sizes.sum()
    slopes = np.linalg.solve(within + _RIDGE * np.eye(len(within)), means.T)
    intercepts = np.log(sizes) - np.sum(means.T * slopes, axis=0) / 2
    found = replace(grouping, codes=partial(_likeliest, np.vstack([intercepts, slopes])))
    (table,) = rows.sum(partial(_confusion, grouping, found))
    agreement = np.diagonal(table) / np.maximum(sizes, table.sum(axis=0))
    return found if agreement.min() >= _LEAST_AGREEMENT else None


def _sums(grouping: Grouping, block: Block) -> tuple[Floats, ...]:
    values = controls(block)
    weighted = values * block.weights[:, None]
    return values.T @ weighted, grouping.indicators(block).T @ weighted


def _likeliest(weights: Floats, block: Block) -> Integers:
    return np.asarray(np.argmax(controls(block) @ weights, axis=1))


def _confusion(given: Grouping, found: Grouping, block: Block) -> tuple[Floats, ...]:
    return ((given.indicators(block).T * block.weights) @ found.indicators(block),)
