"""A few averages whose representers span those of many, as along a curve they do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from npivo.arrays import Floats, Integers
from npivo.instrumental.debiasing import Debiasing

_ROUNDING = 1e-9  # of a representer's norm


def for_some(found: Debiasing, places: slice | Integers) -> Debiasing:
    return replace(
        found,
        shift=found.shift[places],
        representers=found.representers[:, places],
        surprises=found.surprises[:, places],
        bias=found.bias[places][:, places],
    )


def spanning_averages(found: Debiasing) -> tuple[Debiasing, Floats]:
    """Their correction, and the loadings (few, all) that give all the representers from theirs.

    The shift and the bias are not linear in a representer, so the few are left without them.
    """
    gram, representers = found.system.gram, found.representers
    norms = np.sqrt(np.sum(representers * (gram @ representers), axis=0).clip(1e-300))
    scaled = np.sqrt(np.diagonal(gram).clip(0))[:, None] * representers / norms
    triangle, order = linalg.qr(scaled, mode="r", pivoting=True)
    count = max(int(np.sum(np.abs(np.diagonal(triangle)) > _ROUNDING)), 1)
    chosen, loadings = order[:count], np.zeros((count, len(order)))
    if triangle[0, 0]:
        loadings[:, order] = linalg.solve_triangular(triangle[:count, :count], triangle[:count])
    few = replace(for_some(found, chosen), shift=np.zeros(count), bias=np.zeros((count, count)))
    return few, loadings * norms / norms[chosen, None]
