"""The normal equations of fixed effects, solved in time near linear in their entries.

Levels with few links are eliminated exactly, round by round, while that adds few new ones. This
unravels the chains and trees on which iterations crawl. What remains is either small, and is
factorised, or so well connected that conjugate gradients are quick.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import linalg

from npivo._compiled.levels import subtract_links
from npivo.arrays import Floats, Integers, Mask
from npivo.errors import NpivoError

_DENSE = 1500  # levels, up to which a factorisation costs less than iterations
_FILL, _FEW_LINKS, _WORTHWHILE = 1.0, 4, 0.02
_TOLERANCE, _MOST_STEPS = 1e-10, 20_000


class Solver(Protocol):
    def __call__(self, sums: Floats) -> Floats:
        """The solution for each column."""


def solver_of(normal: Any) -> Solver:
    """For a sparse positive definite matrix."""
    size = normal.shape[0]
    if size <= _DENSE:
        return _Factorised(linalg.lu_factor(normal.toarray()))
    normal = normal.tocsr()
    links = np.diff(normal.indptr) - 1
    apart = _unlinked(normal, links)
    fill = min(np.sum(links[apart] ** 2.0), (size - apart.sum()) ** 2)
    chosen = apart if fill <= _FILL * normal.nnz else apart & (links <= _FEW_LINKS)
    exact = chosen.sum() >= _WORTHWHILE * size
    gone, kept = (np.flatnonzero(each) for each in _both(chosen if exact else apart))
    roots = np.sqrt(normal.diagonal()[gone])[:, None]
    bridge, rest = normal[gone][:, kept].multiply(1 / roots).tocsr(), normal[kept][:, kept]
    inner = solver_of(rest - bridge.T @ bridge) if exact else _Iterated.of(rest, bridge)
    return _Eliminated(gone, kept, roots, bridge, inner)


def _both(mask: Mask) -> tuple[Mask, Mask]:
    return mask, ~mask


def _unlinked(normal: Any, links: Integers) -> Mask:
    """Levels of which no two share a row: those that have fewer links than their neighbours."""
    ranks = links + np.random.default_rng(0).random(len(links))
    return np.asarray(ranks == np.minimum.reduceat(ranks[normal.indices], normal.indptr[:-1]))


@dataclass(frozen=True)
class _Factorised:
    factors: tuple[Floats, Integers]

    def __call__(self, sums: Floats) -> Floats:
        # LAPACK's wrapper shifts the pivots in place, and threads share them.
        return np.asarray(linalg.lu_solve((self.factors[0], self.factors[1].copy()), sums))


@dataclass(frozen=True)
class _Eliminated:
    gone: Integers
    kept: Integers
    roots: Floats  # of the diagonal, where it is gone
    bridge: Any  # (gone, kept), over those roots
    inner: Solver

    def __call__(self, sums: Floats) -> Floats:
        own, found = sums[self.gone] / self.roots, np.empty(sums.shape)
        found[self.kept] = rest = self.inner(sums[self.kept] - self.bridge.T @ own)
        found[self.gone] = (own - self.bridge @ rest) / self.roots
        return found


@dataclass(frozen=True)
class _Iterated:
    """Conjugate gradients on rest - bridge' bridge, scaled to a unit diagonal and never formed."""

    rest: Any
    bridge: tuple[Integers, Integers, Floats]
    scales: Floats

    @classmethod
    def of(cls, rest: Any, bridge: Any) -> _Iterated:
        diagonal = rest.diagonal() - bridge.power(2).sum(axis=0)
        scales = 1 / np.sqrt(np.maximum(diagonal, 1e-10 * rest.diagonal()))
        rest, bridge = rest.multiply(scales).multiply(scales[:, None]), bridge.multiply(scales)
        bridge = bridge.tocsr()
        arrays = bridge.indptr.astype(np.int64), bridge.indices.astype(np.int64), bridge.data
        return cls(rest.tocsr(), arrays, scales[:, None])

    def __call__(self, sums: Floats) -> Floats:
        left = np.ascontiguousarray(sums * self.scales)
        found, direction, size = np.zeros(sums.shape), left.copy(), _inner(left, left)
        # A column that the eliminated levels explain leaves only rounding, which has no solution.
        goal = _TOLERANCE**2 * np.maximum(size, len(sums))
        for _ in range(_MOST_STEPS):
            if not (unsolved := size > goal).any():
                return found * self.scales
            image = self.rest @ direction
            subtract_links(*self.bridge, direction, image)
            step = unsolved * size / _inner(direction, image).clip(1e-300)
            found += step * direction
            left -= step * image
            before, size = size, _inner(left, left)
            direction *= unsolved * size / before.clip(1e-300)
            direction += left
        raise NpivoError(
            "The fixed effects are too thinly connected to be told apart; drop a factor, or keep "
            "only the levels that enough rows link."
        )


def _inner(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))
