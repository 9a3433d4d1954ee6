"""A few uncorrelated columns that stand for some inputs, or for a kernel on them.

Each set has a total variance of 1, so that an amplitude means the same for all.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.constants import LANDMARKS_PER_MODE, ROUGHEST_ORDER
from npivo.curve.nodes import Constant, Evaluation, KernelAt, Node, Stack
from npivo.gp.screening import linear_coefficients
from npivo.gp.terms import landmark_luck
from npivo.kernels import Kernel, Matern, Radial
from npivo.published.basis import NystromBasis
from npivo.rows.block import Block

_FAINT = 1e-7  # of the inputs' or the kernel's own variance


def node_values(node: Node, block: Block) -> Floats:
    return Evaluation(block).value(node)


def column_of(node: Node, block: Block) -> Floats:
    return node_values(node, block)[:, 0]


def principal_lines(of: Node, sample: Block, most: int) -> Node:
    """The principal components of some columns."""
    return _principal(of, of[:0], sample, most)


def curved_modes(kernel: Kernel, of: Node, sample: Block, most: int, least: float = 0.0) -> Node:
    """The principal components of a kernel, less what is linear in its inputs, that each have
    the share `least` of what is left."""
    values = node_values(of, sample)
    if not isinstance(kernel, Radial) or not of.width:
        return of[:0]
    basis = landmarks(kernel, kernel, values, values[:, :0], LANDMARKS_PER_MODE * most, _FAINT)
    return _principal(
        KernelAt(of, kernel, basis.landmarks) @ basis.whitening, of, sample, most, least
    )


def landmarks(
    own: Kernel, covariate: Kernel, a: Floats, o: Floats, rank: int, tolerance: float
) -> NystromBasis:
    return NystromBasis.choose((own, covariate), a, o, landmark_luck(len(a), 0), rank, tolerance)


def roughened(kernel: Kernel, longest: Floats) -> Kernel:
    """Instruments see fine detail only faintly, so tuning favours smooth kernels even where f is
    wavy. A linear kernel is the user's model of f, not a guess at its smoothness, and stays."""
    if not isinstance(kernel, Radial) or not longest.size:
        return kernel
    nu = min(kernel.nu, ROUGHEST_ORDER) if isinstance(kernel, Matern) else ROUGHEST_ORDER
    return Matern(tuple(np.minimum(kernel.lengthscale, longest)), nu=nu)


def _principal(of: Node, given: Node, sample: Block, most: int, least: float = 0.0) -> Node:
    values, inputs, weights = node_values(of, sample), node_values(given, sample), sample.weights
    # The user's own units may be of any size.
    center, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-9 * np.abs(inputs).max(axis=0)
    flat = Stack((Constant(1.0), (given - center) * (1 / scale.clip(1e-300))))
    lines = linear_coefficients(node_values(flat, sample), values, weights)
    values = values - node_values(flat, sample) @ lines
    sizes, rotation = np.linalg.eigh((values.T * weights) @ values / weights.sum())
    kept = np.flatnonzero(sizes > max(_FAINT, least * sizes.sum()))[::-1][:most]
    if not len(kept):
        return of[:0]
    rotation = rotation[:, kept] / np.sqrt(sizes[kept].sum())
    return of @ rotation - flat @ (lines @ rotation)
