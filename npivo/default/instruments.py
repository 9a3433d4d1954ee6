"""The columns of the default estimator's moments."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.default.centring import Centring, leave_out
from npivo.default.design import StageTwoDesign
from npivo.default.probes import Probes
from npivo.gp.algebra import spans
from npivo.instrumental.system import Parts
from npivo.rows.block import Block


@dataclass(frozen=True)
class Instruments:
    design: StageTwoDesign
    centring: Centring
    probes: Probes

    @property
    def parts(self) -> Parts:
        features, probes, count = self.design.features, self.probes, len(self.design.locations)
        widths = [
            sum(features.exogenous_widths),
            *[sum(features.endogenous_widths)] * 2,
            *[count] * 3,
            len(probes.instrument_columns) + len(probes.squared_instruments),
            count * probes.moderators.shape[1],
        ]
        return Parts(*spans(widths))

    def __call__(self, block: Block) -> Floats:
        features, embedding, parts = self.design.features, self.design.embedding, self.parts
        stage = leave_out(self.design, block)
        factors = features.factors(stage.points)
        wanted = slice(factors.shape[1])
        regressors = embedding.regressors(stage.points, stage.scales)
        predicted = regressors @ embedding.coefficients[:, : parts.width]
        shifts = self.centring(stage) @ embedding.coefficients[:, wanted]

        out = np.empty((len(block), parts.moderators.stop + 1))
        out[:, parts.exogenous], out[:, parts.plain] = stage.exogenous, stage.plain
        pairs = (factors, out[:, parts.endogenous]), (shifts, out[:, parts.instruments])
        features.fill_endogenous(stage.points, *pairs)
        out[:, parts.deviations] = factors[:, : parts.width] - predicted
        out[:, parts.x] = block.x[:, features.layout.treatment_columns]
        out[:, parts.z] = self.probes.instruments(block)
        moderated = shifts[:, : parts.width, None] * self.probes.covariates(block)[:, None]
        out[:, parts.moderators] = moderated.reshape(len(block), -1)
        out[:, -1] = block.y
        return out
