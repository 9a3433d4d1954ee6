"""Each block of f and its mirror get an averaged prior in turn, given all the other blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from npivo.arrays import Floats, Integers
from npivo.default.averaging import Catalogue, average_priors
from npivo.default.priors import catalogues
from npivo.gp.algebra import posterior_factor
from npivo.gp.block_priors import Prior, whiten
from npivo.gp.splines import Splines


@dataclass(frozen=True)
class Mirrored:
    """A block's columns and then its mirror's, in a basis in which they are averaged."""

    name: str
    columns: Integers
    basis: Floats
    tuned: Floats  # a factor of their prior in that basis
    catalogues: Callable[[Floats], tuple[Catalogue, Catalogue]]  # from their information

    @classmethod
    def of(
        cls,
        real: Prior,
        mirror: Prior,
        splines: Splines | None,
        gram: Floats,
        noise: float,
        control_function: bool,
    ) -> Mirrored:
        width = len(real.columns)
        basis, tuned = np.eye(width), [real.factor, mirror.factor]
        if not splines:
            basis = real.factor / np.sqrt(real.amplitude or 1.0)
            own = basis.T @ gram[np.ix_(real.columns, real.columns)] @ basis
            basis = basis @ np.linalg.eigh(own)[1][:, ::-1]
            tuned = [np.eye(width) * np.linalg.norm(f) / np.linalg.norm(basis) for f in tuned]

        def suited(information: Floats) -> tuple[Catalogue, Catalogue]:
            size = gram[0, 0] if splines else np.trace(information[:width, :width])
            return catalogues((real, mirror), splines, size, noise, control_function)

        columns = np.concatenate([real.columns, mirror.columns])
        return cls(real.name, columns, block_diag(basis, basis), block_diag(*tuned), suited)

    def prior(self, factor: Floats) -> Prior:
        return Prior(self.name, self.columns, self.basis @ factor)


def averaged(
    blocks: list[Mirrored], others: list[Prior], gram: Floats, noise: float
) -> list[Prior]:
    if not blocks:
        return []
    whitened = whiten(gram, [*others, *(Prior(b.name, b.columns, b.basis) for b in blocks)])
    count = sum(prior.factor.shape[1] for prior in others)
    given = _given(whitened, slice(count), np.eye(count))
    return list(map(Mirrored.prior, blocks, _in_turn(blocks, given, noise)))


def _in_turn(blocks: list[Mirrored], gram: Floats, noise: float) -> list[Floats]:
    """Earlier blocks have their averaged priors by then, and later ones their tuned priors.

    By halves, so that many blocks cost about as much as one solve with all of them.
    """
    if len(blocks) == 1:
        return [average_priors(gram, noise, *blocks[0].catalogues(gram))]
    early, late = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]
    split = sum(len(block.columns) for block in early)
    tuned = block_diag(*(block.tuned for block in late))
    factors = _in_turn(early, _given(gram, slice(split, -1), tuned), noise)
    return factors + _in_turn(late, _given(gram, slice(split), block_diag(*factors)), noise)


def _given(gram: Floats, columns: slice, factor: Floats) -> Floats:
    """The information in the other columns, once these are integrated out under their prior."""
    rest = np.delete(np.arange(len(gram)), columns)
    whitened = factor.T @ gram[columns]
    explained = posterior_factor(whitened[:, columns] @ factor).T @ whitened[:, rest]
    return np.asarray(gram[np.ix_(rest, rest)] - explained.T @ explained)
