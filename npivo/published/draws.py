"""A random number for each row, which the row's contents decide and any partition can compute.

Rows whose numbers agree after rounding form a cell. A row's draw is a seeded hash of its cell and
of its rank in that cell. So the draws are independent even among identical rows. A hash of the
contents alone would make the draw of a discrete row a function of its outcome, and dealing copies
out in turn would make each half a copy of the other.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.partitions import Lazy
from npivo.rows.sampling import Keys, mixed_bits

# Steps per standard deviation: few enough that the rounding errors of other units change no cell,
# and not round, so that no tidy value lies on an edge.
_GRID = 1000 * np.pi
_TIED_DECIMALS = 9


def cells_of(block: Block) -> Keys:
    """A hash that ignores the columns' order, units and signs, and how factors are coded."""
    cells = np.ones(len(block), np.uint64)
    for salt, role in enumerate(_roles(block)):
        for column in role.T:
            steps = np.rint(np.abs(column) * _GRID).astype(np.int64)
            is_dummy = (steps == 0) | (steps == round(_GRID))
            cells += mixed_bits(8 * steps + salt) * ~is_dummy
    return mixed_bits(cells)


def hashed(cells: Keys, ranks: Integers, seed: int) -> Floats:
    """Uniform on [0, 1), and independent for distinct pairs of a cell and a rank."""
    salt = np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
    keys = mixed_bits(mixed_bits(cells + salt) + ranks.astype(np.uint64))
    return (keys >> np.uint64(11)) / 2.0**53


@dataclass(frozen=True)
class RowDraws:
    """Called with a whole partition and its number. The order of its rows does not matter."""

    seed: int
    mixture: Floats  # of the columns, into one number that orders the rows of a cell
    # By partition: which of its distinct rows come after rows of their cell that lie in other
    # partitions, and after how many.
    preceded: dict[int, tuple[Integers, Integers]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, seed: int) -> RowDraws:
        alone = cls(seed, _mixture(rows))
        if isinstance(blocks := rows.filled, Lazy):
            return replace(alone, preceded=_preceded(alone.mixture, blocks))
        return alone

    def __call__(self, block: Block, partition: int) -> Floats:
        order, cells, _, is_new = _sorted(self.mixture, block)
        ranks = np.arange(len(block)) - np.searchsorted(cells, cells)
        if partition in self.preceded:
            places, counts = self.preceded[partition]
            elsewhere = np.zeros(np.count_nonzero(is_new), np.int64)
            elsewhere[places] = counts
            ranks += elsewhere[np.cumsum(is_new) - 1]
        draws = np.empty(len(block))
        draws[order] = hashed(cells, ranks, self.seed)
        return draws


def _roles(block: Block) -> tuple[Floats, ...]:
    # Of two samples, the one that is split has NaN for its outcome.
    return np.nan_to_num(block.y)[:, None], block.x, block.z, block.o, block.linear


def _columns(block: Block) -> list[Floats]:
    roles = *_roles(block), block.absorbed, block.weights[:, None]
    return [column for role in roles for column in role.T]


def _mixture(rows: Rows) -> Floats:
    """Arbitrary coefficients. Columns take them by their covariances, and not by their order."""
    total, products = rows.sum(_anchor_sums)
    means = total / rows.count
    covariances = np.round(products / rows.count - means * means[0], _TIED_DECIMALS)[1:]
    ranks = np.argsort(np.argsort(np.abs(covariances), kind="stable"))
    sizes = np.random.default_rng(0).uniform(1, 2, len(ranks))
    return np.where(covariances < 0, -1, 1) * sizes[ranks]


def _anchor_sums(block: Block) -> tuple[Floats, ...]:
    anchor = np.where(np.isnan(block.y), block.x.sum(axis=1), block.y)
    values = np.vstack([anchor, *_columns(block)])
    return values.sum(axis=1), values @ anchor


def _sorted(mixture: Floats, block: Block) -> tuple[Integers, Keys, Floats, Integers]:
    """The rows' order; and in it their cells, their mixed values, and 1 where a new row begins."""
    cells, values = cells_of(block), np.zeros(len(block))
    # A matrix product could round identical rows differently, by their place in the block.
    for coefficient, column in zip(mixture, _columns(block), strict=True):
        values += coefficient * column
    order = np.lexsort([values, cells])
    cells, values = cells[order], values[order]
    is_new = np.ones(len(block), np.int64)
    is_new[1:] = (cells[1:] != cells[:-1]) | (values[1:] != values[:-1])
    return order, cells, values, is_new


def _preceded(mixture: Floats, blocks: Lazy[Block]) -> dict[int, tuple[Integers, Integers]]:
    """The workers bring each cell together, and only cells that span partitions come back."""
    import dask.dataframe as dd

    tasks = blocks.numbered(partial(_distinct_rows, mixture)).tasks()
    meta = pd.DataFrame(0, range(0), ["cell", "value", "partition", "place", "count"])
    meta = meta.astype({"value": float})
    by_cell = dd.from_delayed(tasks, meta=meta, verify_meta=False).shuffle("cell")
    found = by_cell.map_partitions(_counts_elsewhere, meta=_counts_elsewhere(meta)).compute()
    return {
        number: (part["place"].to_numpy(), part["count"].to_numpy())
        for number, part in found.groupby("partition")
    }


def _distinct_rows(mixture: Floats, block: Block, partition: int) -> pd.DataFrame:
    _, cells, values, is_new = _sorted(mixture, block)
    starts = np.flatnonzero(is_new)
    return pd.DataFrame(
        {
            "cell": cells[starts].view(np.int64),
            "value": values[starts],
            "partition": partition,
            "place": np.arange(len(starts)),
            "count": np.diff(starts, append=len(block)),
        }
    )


def _counts_elsewhere(distinct: pd.DataFrame) -> pd.DataFrame:
    shared = distinct[distinct["cell"].duplicated(keep=False)]
    shared = shared.sort_values(["value", "partition"], ignore_index=True)
    anywhere, here = (
        shared.groupby(by)["count"].cumsum() for by in ("cell", ["cell", "partition"])
    )
    return shared[["partition", "place"]].assign(count=anywhere - here)[anywhere > here]
