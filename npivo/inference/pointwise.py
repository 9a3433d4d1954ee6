"""A term at each of some rows, with its variance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import map_threads
from npivo.fit import Curve
from npivo.inference.bands import chunks
from npivo.inference.intervals import covariance_root
from npivo.inference.terms import Term
from npivo.rows.block import Block

# BLAS rounds differently in a ragged last tile and in tiny products. Curves may use it for their
# features, so they get whole tiles, and a row's value then does not depend on the rows beside it.
_TILE_ROWS = 64


def _linearise(curve: Curve, term: Term, block: Block) -> tuple[Floats, Floats]:
    count = len(block)
    if count % _TILE_ROWS:
        block = block.take(np.minimum(np.arange(count + -count % _TILE_ROWS), count - 1))
    features, values = term.linearise(curve, block)
    return features[:count], term.center + term.scale * values[:count]


def evaluate(curve: Curve, term: Term, block: Block) -> Floats:
    """The term at each row, in the user's units."""
    parts = map_threads(
        lambda rows: _linearise(curve, term, block.take(rows))[1], chunks(len(block))
    )
    return np.concatenate([np.empty(0), *parts])


def residuals(curve: Curve, term: Term, block: Block) -> Floats:
    """The outcome less f, in the user's units."""
    return term.center + term.scale * block.y - evaluate(curve, term, block)


@dataclass(frozen=True)
class PointwiseErrors:
    """The errors of a term at some rows. Features are remade by chunk, never kept for all rows."""

    curve: Curve
    term: Term
    block: Block
    covariance: Floats
    lengthscales: dict[str, float]

    def moments(self) -> tuple[Floats, Floats]:
        """The estimates and their standard errors, in the user's units."""
        parts = map_threads(self._chunk_moments, chunks(len(self.block)))
        mean, se = np.concatenate([np.empty((2, 0)), *parts], axis=1)
        return mean, se

    def __call__(self, rows: slice) -> tuple[Floats, Floats]:
        block = self.block.take(rows)
        features, _ = self.term.linearise(self.curve, block)
        return features @ self._root, self._offset_variance(block)

    def _chunk_moments(self, rows: slice) -> Floats:
        block = self.block.take(rows)
        features, values = _linearise(self.curve, self.term, block)
        variance = np.maximum(np.einsum("ij,ij->i", features @ self.covariance, features), 0.0)
        return np.stack(
            [values, self.term.scale * np.sqrt(variance + self._offset_variance(block))]
        )

    def _offset_variance(self, block: Block) -> Floats:
        return self.term.offset_variance(self.curve, block, self.lengthscales)

    @cached_property
    def _root(self) -> Floats:
        return covariance_root(self.covariance)
