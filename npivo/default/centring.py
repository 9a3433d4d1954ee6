"""Stage I's regressors from other rows, less their mean given the covariates.

What is left has mean zero at every value of the covariates. So an error in f's part in them biases
nothing, unless this centring errs in the same shape.

Curves in the linear controls are taken out too, so that they cannot trace f's shape, but not from
the index itself: a kink or a cutoff in such a control may be the very instrument.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from npivo.arrays import Floats
from npivo.default.design import StageTwoDesign
from npivo.default.location import placed
from npivo.nuisance.layout import controls
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block


class LeftOut(NamedTuple):
    """At some rows. The last three owe nothing to a row's own treatment."""

    points: Floats
    scales: Floats
    exogenous: Floats  # f's columns in o
    plain: Floats  # the linear first stages
    regressors: Floats  # the embedding's
    resting: Floats  # what the covariates say of those regressors' law
    plainly: Floats | None  # the same with the linear controls at zero, if there are any


def leave_out(design: StageTwoDesign, block: Block) -> LeftOut:
    features, locations, found = design.features, design.locations, []
    points = features.layout.points(block)
    for location in locations:
        values = location.columns(block, points)
        index = location.index_and_errors(block, values)[:, 0]
        plain = block.z @ location.plain - location.plain_jackknife(block, values)
        found.append((index, index - location.jackknife(block, values), plain))
    indices, others, plain = np.transpose(found, (1, 2, 0))
    points, scales = placed(features.layout, locations, points, indices)
    exogenous = np.empty((len(block), sum(features.exogenous_widths)))
    features.fill_exogenous(block, points, exogenous)
    regressors = design.embedding.regressors(*placed(features.layout, locations, points, others))
    effects = [location.effects(block)[:, 0] for location in locations]
    resting, plainly = _resting(design, block, exogenous, effects), None
    if block.linear.size or block.absorbed.size:
        without = replace(block, linear=np.zeros_like(block.linear))
        plainly = _resting(design, without, exogenous, [0.0] * len(effects))
    return LeftOut(points, scales, exogenous, plain, regressors, resting, plainly)


def _resting(
    design: StageTwoDesign,
    block: Block,
    exogenous: Floats,
    effects: Sequence[Floats | float],
) -> Floats:
    """Each index's mean, the spread there, and the instruments' lean, in like units."""
    features, flat, means, others = design.features, controls(block), [], []
    parts = features.trends, features.curved_parts(exogenous), design.locations, effects
    for trend, curved, location, effect, unit in zip(*parts, design.embedding.units, strict=False):
        means.append(flat @ trend.linear + curved @ trend.loadings + effect)
        lean = (flat @ trend.linear_lean + curved[:, 0]) * np.linalg.norm(location.plain)
        others.append(lean / unit)
    still = features.layout.points(replace(block, z=np.zeros_like(block.z)))
    located = placed(features.layout, design.locations, still, np.transpose(means))
    return np.column_stack([design.embedding.summaries(*located), *others])


@dataclass(frozen=True)
class Centring:
    design: StageTwoDesign
    coefficients: Floats

    def given(self, stage: LeftOut) -> Floats:
        """Functions of `resting`; then any of `plainly`, after the indices' whole means."""
        if stage.plainly is None:
            return self._functions(stage.resting)
        means = stage.resting[:, : len(self.design.locations)]
        return np.hstack([self._functions(stage.resting), means, self._functions(stage.plainly)])

    def _functions(self, resting: Floats) -> Floats:
        splines = (basis(resting[:, a]) for a, basis in enumerate(self.design.embedding.splines))
        return np.hstack([np.ones((len(resting), 1)), resting, *splines])

    def __call__(self, stage: LeftOut) -> Floats:
        return stage.regressors - self.given(stage) @ self.coefficients


def fit_centring(space: Workspace, design: StageTwoDesign) -> Centring:
    centring, count = Centring(design, np.empty(0)), len(design.locations)

    def products(block: Block) -> Floats:
        stage = leave_out(design, block)
        given = centring.given(stage)
        return (given.T * block.weights) @ np.hstack([given, stage.regressors])

    sums = space.summed(products)
    gram, cross = np.split(sums, [len(sums)], axis=1)
    gram += 1e-9 * len(space.large_sample) * np.eye(len(gram))
    if not (space.sample.linear.size or space.sample.absorbed.size):
        return replace(centring, coefficients=np.linalg.solve(gram, cross))
    split, indices = (len(gram) - count) // 2, slice(1, 1 + count)
    coefficients = np.zeros_like(cross)
    coefficients[:split] = np.linalg.solve(gram[:split, :split], cross[:split])
    coefficients[:split, indices] = 0
    coefficients[split:, indices] = np.linalg.solve(gram[split:, split:], cross[split:, indices])
    return replace(centring, coefficients=coefficients)
