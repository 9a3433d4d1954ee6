"""Cells of rows with like covariates, and each row's neighbours in its cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block, Rows

_CELL_ROWS, _FEWEST_SAMPLED = 8, 4


@dataclass(frozen=True)
class Cells:
    """Each level of splits halves every cell along one column of Block.o."""

    columns: tuple[int, ...]
    cuts: tuple[Floats, ...]  # one for each cell of the level above

    def __len__(self) -> int:
        return 2 ** len(self.columns)

    def __call__(self, block: Block) -> Integers:
        cell = np.zeros(len(block), np.int64)
        for column, cuts in zip(self.columns, self.cuts, strict=True):
            cell = 2 * cell + (block.o[:, column] > cuts[cell])
        return cell


def make_cells(sample: Block, rows: int, importance: Floats) -> Cells:
    """Cells of a few of the `rows` each, which are narrowest along the most important columns."""
    depth = int(np.log2(max(min(rows / _CELL_ROWS, len(sample) / _FEWEST_SAMPLED), 1)))
    extents, cells = importance.copy(), Cells((), ())
    for _ in range(depth):
        column, cell = int(extents.argmax()), cells(sample)
        values = sample.o[:, column]
        mass = np.bincount(cell, minlength=len(cells)).clip(1)
        means = np.bincount(cell, values, len(cells)) / mass
        # Just above the mean, so that rounding does not split rows of one value.
        cells = Cells((*cells.columns, column), (*cells.cuts, means + 1e-9))
        extents[column] *= 0.5 * (not np.isin(values, (0, 1)).all())
    return cells


@dataclass(frozen=True)
class Neighbours:
    """The weighted mean of some values over the other rows of a row's cell."""

    cells: Cells
    sums: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: Rows, cells: Cells, values: Callable[[Block], Floats]) -> Neighbours:
        return cls(cells, *rows.sum(partial(_cell_sums, cells, values)))

    def __call__(self, block: Block, own: Floats, copies: float) -> Floats:
        cell, weights = self.cells(block), copies * block.weights
        others = np.maximum(self.weights[cell] - weights, weights)
        return np.asarray((self.sums[cell] - weights * own) / others)


def _cell_sums(cells: Cells, values: Callable[[Block], Floats], block: Block) -> tuple[Floats, ...]:
    total = partial(np.bincount, cells(block), minlength=len(cells))
    return total(block.weights * values(block)), total(block.weights)  # type: ignore[return-value]
