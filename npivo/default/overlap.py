"""The outcome proxies that were actually seen at each dose, in a proximal model.

A dose response needs the bridge function at every row's proxies, but strong confounding leaves some
pairs of dose and proxies unobserved. A smooth kernel would run on there with false confidence, so
the proxies are held at the edge of their range at that dose, and the difference counts as error.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import FARTHEST_DOSE, PROXY_SIZE_FLOOR
from npivo.gp.screening import linear_coefficients
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import Schema


@dataclass(frozen=True)
class Overlap:
    columns: Integers  # of Block.x: the continuous outcome proxies; none in an IV model
    typical: Floats  # their coefficients on Block.o, which starts with the treatments
    offsets: Floats
    log_spread: Floats  # the same for the size of their departures, on the treatments alone
    limits: Floats  # (2, proxies): the range of the departures, over their size

    def scaled_departures(self, block: Block) -> tuple[Floats, Floats]:
        """The departures over their size, and that size."""
        # BLAS would round a row's product differently according to its place in the block.
        typical = np.einsum("ij,jk->ik", block.o, self.typical) + self.offsets
        doses = block.o.clip(-FARTHEST_DOSE, FARTHEST_DOSE)
        spread = np.exp(np.einsum("ij,jk->ik", doses, self.log_spread))
        return (block.x[:, self.columns] - typical) / spread, spread


def find_overlap(schema: Schema, rows: Rows, sample: Block) -> Overlap:
    proxies = schema.x if schema.proximal else ()
    columns = np.array([v.start for v in proxies if v.kind == "continuous"], dtype=np.int64)
    given = np.column_stack([np.ones(len(sample)), sample.o])
    typical = linear_coefficients(given, sample.x[:, columns], sample.weights)
    sizes = np.abs(sample.x[:, columns] - given @ typical) + 1e-9
    log_spread, doses = np.zeros_like(typical), 1 + sum(v.width for v in schema.treatments)
    log_sizes = np.log(sizes + PROXY_SIZE_FLOOR * sizes.mean(axis=0))
    log_spread[:doses] = linear_coefficients(given[:, :doses], log_sizes, sample.weights)
    overlap = Overlap(columns, typical[1:], typical[0], log_spread[1:], np.empty((2, 0)))
    if not len(columns):
        return overlap
    (extremes,) = rows.sum(partial(_extremes, overlap))
    return replace(overlap, limits=np.array([np.min(extremes, axis=0), np.max(extremes, axis=0)]))


def _extremes(overlap: Overlap, block: Block) -> tuple[Any]:
    """In a list, which a sum over blocks lengthens."""
    departures = overlap.scaled_departures(block)[0]
    return ([departures.min(axis=0), departures.max(axis=0)],)
