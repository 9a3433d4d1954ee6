"""A fit of the default estimator: its curve, and the instruments that judge it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.curve.stored import StoredCurve
from npivo.default.design import StageTwoDesign
from npivo.fit import Correction, DirectEffects, Grouping, Lengthscale
from npivo.instrumental.curve_errors import CurveErrors
from npivo.instrumental.debiasing import debias
from npivo.instrumental.direct_effects import direct_effects
from npivo.instrumental.system import System
from npivo.instrumental.weighted import weighted_response
from npivo.nuisance.choices import Record
from npivo.rows.block import Block
from npivo.rows.fold import Rows


@dataclass(frozen=True)
class TunedFit:
    curve: StoredCurve
    design: StageTwoDesign
    errors: CurveErrors
    lengthscales: tuple[Lengthscale, ...]
    notes: tuple[str, ...]
    choices: Record
    weak_instruments: tuple[str, ...] = ()

    @property
    def system(self) -> System:
        return self.errors.system

    @property
    def averaged_curve(self) -> StoredCurve:
        return self.curve

    def first_stage(self, block: Block) -> Floats:
        """The fitted E[X | Z, O] of each instrumented column."""
        layout = self.design.features.layout
        deviations = self.design(block)[:, self.design.parts.mirror.start + layout.x]
        for mean in layout.proxy_means:
            deviations[:, mean.column] *= mean.spread
        return np.asarray(block.x[:, layout.treatment_columns] - deviations)

    def covariance(self, rows: Rows) -> Floats:
        return self.errors.covariance(rows)

    def correction(self, rows: Rows, gradients: Floats, grouping: Grouping) -> Correction:
        given = self.curve.coefficients, self.errors.approximate, gradients, grouping
        return debias(self.system, rows, *given)

    def direct_effects(self) -> DirectEffects:
        return direct_effects(self.errors)

    def weighted_response(self, rows: Rows, grouping: Grouping) -> Correction:
        return weighted_response(self.system, rows, grouping)
