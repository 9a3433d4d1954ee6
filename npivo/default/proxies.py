"""What the covariates say of a proximal model's doses and outcome proxies."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.gp.fitted import Fitted
from npivo.gp.screening import linear_coefficients
from npivo.nuisance.layout import Layout, ProxyMean
from npivo.nuisance.means import curved_mean
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block
from npivo.schema import Schema


def with_net_proxies(schema: Schema, space: Workspace) -> Workspace:
    """A proxy plus any function of the covariates is as good a proxy, so the bridge function's
    kernels read each continuous one less its mean given them."""
    layout, others = space.layout, _other_covariates(schema, space.layout)
    if not schema.proximal or not len(others):
        return space
    means = tuple(_proxy_mean(space, int(column), others) for column in layout.curved)
    return replace(space, layout=replace(layout, proxy_means=means))


def dose_means(schema: Schema, space: Workspace) -> tuple[Fitted, ...]:
    """The doses given the other covariates, which must not pass for them."""
    others = _other_covariates(schema, space.layout)
    return tuple(_mean(space, column, others) for column in space.layout.doses if len(others))


def _other_covariates(schema: Schema, layout: Layout) -> Integers:
    return layout.o[sum(each.width for each in schema.o if each in schema.treatments) :]


def _mean(space: Workspace, column: int, others: Integers) -> Fitted:
    target = partial(_point, space.layout, column)
    return curved_mean(
        space.within("mean", column), target, others, len(space.layout.o) - len(others)
    )


def _point(layout: Layout, column: int, block: Block) -> Floats:
    return layout.points(block)[:, [column]]


def _proxy_mean(space: Workspace, column: int, others: Integers) -> ProxyMean:
    curved, sample = _mean(space, column, others), space.large_sample
    points = space.layout.points(sample)
    lines = np.column_stack([np.ones(len(points)), points[:, others]])
    left = points[:, column] - curved(points)
    line = linear_coefficients(lines, left, sample.weights)
    spread = np.sqrt(np.average((left - lines @ line) ** 2, weights=sample.weights))
    return ProxyMean(column, curved, others, line, float(spread) + 1e-9)
