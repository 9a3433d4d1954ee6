"""The `Columns` of the reference's system."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.curve.nodes import Evaluation
from npivo.gp.algebra import spans
from npivo.instrumental.system import Parts
from npivo.published.reference.embedding import ReferenceEmbedding, has_treatments
from npivo.rows.block import Block


@dataclass(frozen=True)
class ReferenceColumns:
    """Of two samples, each has its own part of y - f: rows with an outcome have y less stage I's
    prediction of f, and rows with treatments have that prediction less f."""

    embedding: ReferenceEmbedding
    z: Integers  # the columns of Block.z, less each factor's first level

    @property
    def parts(self) -> Parts:
        features = self.embedding.predictors.features
        products, count = features.pairs.shape[1], features.inputs.treatments.width
        widths = [features.exogenous.width, products, products, count, count, 0, len(self.z), 0]
        return Parts(*spans(widths))

    def __call__(self, block: Block) -> Floats:
        at, features = Evaluation(block), self.embedding.predictors.features
        pulls, predicted, shifts = self.embedding(at)
        factors = at.value(features.inputs.factors) if has_treatments(block) else predicted
        deviations = factors - predicted
        if np.isnan(block.y[:1]).any():
            factors = deviations
        moderators = at.value(features.inputs.moderators)
        curve = np.hstack([at.value(features.exogenous), features.endogenous(factors, moderators)])
        instruments = features.endogenous(shifts, moderators)
        rest = deviations[:, : pulls.shape[1]], pulls, block.z[:, self.z], np.nan_to_num(block.y)
        return np.column_stack([curve, instruments, *rest])
