"""Fitted functions of the covariates as the nodes of a stored curve."""

from __future__ import annotations

from itertools import chain

import numpy as np

from npivo.constants import LARGEST_FACTOR
from npivo.curve.idioms import added, row_sum
from npivo.curve.nodes import Clip, Cosine, KernelAt, Node, Stack, Step
from npivo.gp.fitted import Fitted
from npivo.gp.level_slopes import LevelSlopes
from npivo.gp.surface import Surface
from npivo.gp.terms import Bumps
from npivo.kernels import Gaussian


def bumps_node(bumps: Bumps, points: Node) -> Node:
    return KernelAt(points[bumps.columns], Gaussian(tuple(bumps.lengthscales)), bumps.landmarks)


def fitted_node(fitted: Fitted, points: Node) -> Node:
    pairs = zip(fitted.terms, fitted.coefficients, strict=True)
    kernels = [bumps_node(term.bumps, points) @ weights for term, weights in pairs]
    return added([*kernels, *(_surface(each, points) for each in fitted.surfaces)])


def _surface(surface: Surface | LevelSlopes, points: Node) -> Node:
    if isinstance(surface, LevelSlopes):
        own = points[surface.levels] @ surface.coefficients
        return own[0] + row_sum(own[1:] * points[surface.columns])
    inputs = (points[surface.columns] - surface.centers) * (1 / surface.scales)
    cosines, boxes = surface.cosines, surface.sparse.rules.boxes
    columns: list[Node] = [Cosine(inputs @ cosines.frequencies + cosines.phases)]
    if surface.sparse.products:
        factors = Clip(inputs, -LARGEST_FACTOR, LARGEST_FACTOR)
        left, right = surface.sparse.products.pairs.T
        columns.append(factors[left] * factors[right])
    if boxes:
        # A row is in a box where it is above every lower edge, and above no upper one.
        places, cuts, above = map(np.array, zip(*chain(*boxes), strict=True))
        owners = np.repeat(np.eye(len(boxes)), [len(box) for box in boxes], axis=0)
        votes = Step(inputs[places], cuts) @ (owners * (2.0 * above - 1)[:, None])
        columns.append(Step(votes, above @ owners - 0.5))
    return Stack(tuple(columns)) @ surface.coefficients
