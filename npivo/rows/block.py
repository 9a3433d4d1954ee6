"""Some encoded rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class Block:
    """Some rows, encoded as `Variable` describes. A role with no variables has no columns."""

    y: Floats  # (rows,)
    x: Floats  # (rows, columns), as are z, o and linear
    z: Floats
    o: Floats
    linear: Floats
    absorbed: Integers  # (rows, factors): level codes of the factors among the linear controls
    weights: Floats  # (rows,), positive, with mean 1 over the whole sample
    group: Integers | None = None  # (rows,): codes of the groups that `Dataset.groups` made
    cluster: Integers | None = None  # (rows,): codes of the clusters, where errors are clustered
    # (rows, factors): what each level's effect is multiplied by, where some factor has slopes
    loadings: Floats | None = None
    # With several ways of clustering, column k - 1 numbers the clusters that cross the ways in the
    # binary digits of k. `cluster` is then the way that has the fewest.
    ways: Integers | None = None
    moves: Floats | None = None  # (rows, columns): how far some policies move each row's treatment

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def level_loadings(self) -> Floats:
        return np.ones(self.absorbed.shape) if self.loadings is None else self.loadings

    @property
    def clusterings(self) -> Integers:
        """(rows, ways): the codes of the clusters in each way."""
        assert self.cluster is not None
        return (
            self.cluster[:, None]
            if self.ways is None
            else self.ways[:, single_ways(self.ways.shape[1])]
        )

    def take(self, rows: slice | Integers | Mask) -> Block:
        return Block(**{name: part[rows] for name, part in vars(self).items() if part is not None})


def single_ways(crossings: int) -> Integers:
    """The places of the ways themselves, among their crossings."""
    return 2 ** np.arange(crossings.bit_length()) - 1


def concatenate(blocks: Sequence[Block]) -> Block:
    """The rows of all the blocks, in order."""
    names = [name for name, part in vars(blocks[0]).items() if part is not None]
    return Block(**{name: np.concatenate([vars(each)[name] for each in blocks]) for name in names})
