"""Groups that are given for one sample, as a rule in the covariates that serves for both."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import LEAST_AGREEMENT
from npivo.fit import Grouping
from npivo.nuisance.layout import controls
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import Schema

_RIDGE = 1e-6  # a column that is constant within the groups then decides


def by_covariates(schema: Schema, rows: Rows, grouping: Grouping) -> Grouping | None:
    """The first rule that misplaces little of any group, if there is one."""
    for codes in _rules(schema, rows, grouping):
        found = replace(grouping, codes=codes)
        (table,) = rows.sum(partial(_confusion, grouping, found))
        agreement = np.diagonal(table) / np.maximum(table.sum(axis=1), table.sum(axis=0))
        if agreement.min() >= LEAST_AGREEMENT:
            return found
    return None


def _rules(schema: Schema, rows: Rows, grouping: Grouping) -> Iterator[Callable[[Block], Integers]]:
    """Fisher's linear discriminant; then each absorbed factor's levels, by their largest groups."""
    gram, sums = rows.sum(partial(_sums, grouping))
    sizes = sums[:, 0]
    means = sums[:, 1:] / sizes[:, None]
    within = (gram[1:, 1:] - sums[:, 1:].T @ means) / sizes.sum()
    slopes = np.linalg.solve(within + _RIDGE * np.eye(len(within)), means.T)
    intercepts = np.log(sizes) - np.sum(means.T * slopes, axis=0) / 2
    yield partial(_likeliest, np.vstack([intercepts, slopes]))
    for factor in schema.absorbed:
        own = partial(_by_level, factor.start, np.arange(factor.distinct))
        largest = rows.sums_by_level(own, factor.distinct, grouping.indicators).argmax(axis=1)
        yield partial(_by_level, factor.start, largest)


def _by_level(column: int, table: Integers, block: Block) -> Integers:
    return table[block.absorbed[:, column]]


def _sums(grouping: Grouping, block: Block) -> tuple[Floats, ...]:
    values = controls(block)
    weighted = values * block.weights[:, None]
    return values.T @ weighted, grouping.indicators(block).T @ weighted


def _likeliest(weights: Floats, block: Block) -> Integers:
    return np.asarray(np.argmax(controls(block) @ weights, axis=1))


def _confusion(given: Grouping, found: Grouping, block: Block) -> tuple[Floats, ...]:
    return ((given.indicators(block).T * block.weights) @ found.indicators(block),)
