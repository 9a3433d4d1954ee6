"""Warnings about the instruments of a two-sample fit, which has no other diagnostics."""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.data.schema import Schema
from npivo.fit import WEAK_F
from npivo.published.design import ReferenceDesign
from npivo.published.ridge import generalised_inverse
from npivo.published.samples import Samples, half_of
from npivo.published.stages import StageOne


def weak_instrument_notes(
    schema: Schema, design: ReferenceDesign, samples: Samples, stage_one: StageOne
) -> tuple[str, ...]:
    """Judge each treatment by how well the other half's stage I predicts it, given covariates."""
    width = len(design.units.x.scale)
    to_treatments = stage_one.solve_each_half()[::-1, :, -width:]

    def products(block: Block) -> tuple[Floats, ...]:
        grams = []
        for half in (0, 1):
            rows = half_of(block, half)
            predicted = design.predictors(rows) @ to_treatments[half]
            columns = np.hstack([predicted, rows.x, design.exogenous(rows)[1]])
            grams.append((columns.T * rows.weights) @ columns)
        return tuple(grams)

    own, given = slice(2 * width), slice(2 * width, None)
    moments = sum(
        gram[own, own]
        - gram[own, given] @ generalised_inverse(gram[given, given]) @ gram[given, own]
        for gram in samples.treated.sum(products)
    )
    variances = np.maximum(np.diagonal(moments), 1e-12)
    covariances = np.maximum(np.diagonal(moments, width), 0.0)
    share = np.minimum(covariances**2 / (variances[:width] * variances[width:]), 1 - 1e-12)
    statistics = samples.treated.count / samples.design_effect * share / (1 - share)
    return tuple(
        f"The instruments are weak for {each.name!r} in stage1_data: the out-of-sample first-stage "
        f"F is {statistic:.1f}, under {WEAK_F:.0f}. Intervals are wide, and may still not cover."
        for each in schema.x
        if (statistic := statistics[each.columns].min()) < WEAK_F
    )
