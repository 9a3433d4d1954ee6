"""Factors of precision matrices, projections, and blocks of columns."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dtrtri

from npivo.arrays import Floats


def inverse_factor(matrix: Floats) -> Floats:
    """The upper triangular T with T @ T.T equal to the inverse of a positive definite matrix."""
    return upper_inverse(np.linalg.cholesky(matrix).T)


def upper_inverse(upper: Floats) -> Floats:
    return np.asarray(dtrtri(upper)[0])


def posterior_factor(information: Floats) -> Floats:
    """`inverse_factor` of the information plus I, which is the precision of a whitened prior."""
    diagonal = np.abs(np.diagonal(information))
    # Where columns of great amplitude repeat each other, rounding can outweigh the prior.
    for jitter in (1e-12, 1e-9, 1e-6):
        with suppress(np.linalg.LinAlgError):
            return inverse_factor(information + np.diag(1 + jitter * diagonal))
    return inverse_factor(information + np.diag(1 + 1e-3 * diagonal + 1e-9 * diagonal.max()))


def spans(widths: list[int], start: int = 0) -> list[slice]:
    """The slices of consecutive blocks of columns."""
    edges = np.cumsum([start, *widths]).tolist()
    return [slice(low, high) for low, high in pairwise(edges)]


def project(gram: Floats, onto: Floats, targets: Floats) -> Floats:
    """The least-squares fit of the targets on variables that may repeat each other."""
    products = onto.T @ gram
    return onto @ np.linalg.lstsq(products @ onto, products @ targets, rcond=1e-11)[0]
