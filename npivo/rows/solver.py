"""The normal equations of fixed effects, solved in time near linear in their entries.

Levels with few links are eliminated exactly, round by round, while that adds few new ones. This
unravels the chains and trees on which iterations crawl. What remains is either small, and is
factorised, or is left to conjugate gradients.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from npivo._compiled.levels import subtract_links
from npivo.arrays import Floats, Integers, Mask
from npivo.errors import NpivoError

_DENSE = 1500  # levels, up to which a factorisation costs less than iterations
_FEW_LINKS, _WORTHWHILE, _HUB_SHARE = 4, 0.02, 0.05
_REGIONS, _FAINT = 500, 1e-7
_TOLERANCE, _PLAIN_STEPS, _MOST_STEPS = 1e-10, 16, 20_000


Solver = Callable[[Floats], Floats]  # from right-hand sides, as columns, to solutions


@dataclass(frozen=True)
class _Round:
    gone: Integers
    kept: Integers
    roots: Floats  # of the diagonal, where it is gone
    bridge: Any  # (gone, kept), over those roots


def solver_of(normal: Any, factors: Integers) -> Solver:
    """For a sparse positive definite matrix. `factors` numbers each level's own."""
    rounds: list[_Round] = []
    while normal.shape[0] > _DENSE:
        normal = normal.tocsr()
        chosen, exact = _to_eliminate(normal)
        gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        roots = np.sqrt(normal.diagonal()[gone])[:, None]
        bridge, rest = normal[gone][:, kept].multiply(1 / roots).tocsr(), normal[kept][:, kept]
        rounds.append(_Round(gone, kept, roots, bridge))
        if not exact:
            regions = _regions(normal, kept) * (factors.max() + 1) + factors[kept]
            core = _Iterated.of(rest, bridge, np.unique(regions, return_inverse=True)[1])
            return partial(_solve, rounds, core)
        normal, factors = rest - bridge.T @ bridge, factors[kept]
    if not normal.shape[0]:
        return partial(_solve, rounds, np.copy)
    return partial(_solve, rounds, _Factorised(linalg.lu_factor(normal.toarray())))


def _solve(rounds: list[_Round], core: Solver, sums: Floats) -> Floats:
    eliminated = []
    for each in rounds:
        eliminated.append(sums[each.gone] / each.roots)
        sums = sums[each.kept] - each.bridge.T @ eliminated[-1]
    found = core(sums)
    for each in reversed(rounds):
        rest, found = found, np.empty((len(each.gone) + len(each.kept), found.shape[1]))
        found[each.kept] = rest
        found[each.gone] = (eliminated.pop() - each.bridge @ rest) / each.roots
    return found


def _to_eliminate(normal: Any) -> tuple[Mask, bool]:
    """Some levels of which no two are linked, and whether the links that they leave are few."""
    size, links = normal.shape[0], np.diff(normal.indptr) - 1
    # A hub, such as a year, is linked to most levels already, so links to it add little.
    hubs = links > _HUB_SHARE * size
    own = links - np.add.reduceat(hubs[normal.indices], normal.indptr[:-1])
    apart = _unlinked(normal, np.where(hubs, links + size, own))
    fill = min(np.sum(own[apart] ** 2.0), (size - apart.sum()) ** 2)
    chosen = apart if fill <= normal.nnz else apart & (own <= _FEW_LINKS)
    return (chosen, True) if chosen.sum() >= _WORTHWHILE * size else (apart, False)


def _unlinked(normal: Any, links: Integers) -> Mask:
    """Levels of which no two share a row: those that have fewer links than their neighbours."""
    ranks = links + np.random.default_rng(0).random(len(links))
    return np.asarray(ranks == np.minimum.reduceat(ranks[normal.indices], normal.indptr[:-1]))


def _regions(normal: Any, kept: Integers) -> Integers:
    """The nearest to each kept level of some that are drawn at random; strong links are short."""
    from scipy.sparse.csgraph import dijkstra

    roots, lengths = np.sqrt(normal.diagonal()), normal.copy()
    rows = np.repeat(roots, np.diff(normal.indptr))
    lengths.data = rows * roots[normal.indices] / np.abs(normal.data).clip(1e-100)
    centres = np.random.default_rng(0).permutation(kept)[:_REGIONS]
    return np.asarray(
        dijkstra(lengths, indices=centres, min_only=True, return_predecessors=True)[2][kept]
    )


@dataclass(frozen=True)
class _Factorised:
    factors: tuple[Floats, Integers]

    def __call__(self, sums: Floats) -> Floats:
        # LAPACK's wrapper shifts the pivots in place, and threads share them.
        return np.asarray(linalg.lu_solve((self.factors[0], self.factors[1].copy()), sums))


@dataclass(frozen=True)
class _Iterated:
    """Conjugate gradients on rest - bridge' bridge, scaled to a unit diagonal and never formed.

    If a few steps do not suffice, each further one also solves for the heights of whole regions.
    """

    rest: Any
    bridge: tuple[Integers, Integers, Floats]
    scales: Floats
    regions: Any  # (levels, regions), in scaled units
    coarse: Floats  # the inverse of the matrix among the regions

    @classmethod
    def of(cls, rest: Any, bridge: Any, regions: Integers) -> _Iterated:
        from scipy.sparse import csr_array

        diagonal = rest.diagonal() - bridge.power(2).sum(axis=0)
        scales = 1 / np.sqrt(np.maximum(diagonal, _FAINT * rest.diagonal()))
        rest = rest.multiply(scales).multiply(scales[:, None]).tocsr()
        bridge = bridge.multiply(scales).tocsr()
        heights = 1 / scales / np.sqrt(np.bincount(regions, scales**-2))[regions]
        member = csr_array((heights, (np.arange(len(regions)), regions)))
        crossing = bridge @ member
        coarse = (member.T @ rest @ member - crossing.T @ crossing).toarray()
        coarse = np.linalg.inv(coarse + _FAINT * np.eye(len(coarse)))
        arrays = bridge.indptr.astype(np.int64), bridge.indices.astype(np.int64), bridge.data
        return cls(rest, arrays, scales[:, None], member, coarse)

    def __call__(self, sums: Floats) -> Floats:
        left = np.ascontiguousarray(sums * self.scales)
        found, direction, size = *np.zeros((2, *sums.shape)), np.ones(sums.shape[1])
        # A column that the eliminated levels explain leaves only rounding, which has no solution.
        goal = _TOLERANCE**2 * np.maximum(_inner(left, left), len(sums))
        for taken in range(_MOST_STEPS):
            if not (unsolved := _inner(left, left) > goal).any():
                return found * self.scales
            guess = left
            if taken >= _PLAIN_STEPS:
                guess = left + self.regions @ (self.coarse @ (self.regions.T @ left))
            before, size = size, _inner(left, guess)
            direction *= unsolved * (taken != _PLAIN_STEPS) * size / before.clip(1e-300)
            direction += guess
            image = self.rest @ direction
            subtract_links(*self.bridge, direction, image)
            step = unsolved * size / _inner(direction, image).clip(1e-300)
            found += step * direction
            left -= step * image
        raise NpivoError(
            "The fixed effects are too thinly connected to be told apart; drop a factor, or keep "
            "only the levels that enough rows link."
        )


def _inner(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))
