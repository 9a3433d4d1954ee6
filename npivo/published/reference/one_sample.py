"""The reference fit to rows that have both the treatments and the outcome."""

from __future__ import annotations

from dataclasses import dataclass

from npivo.arrays import Floats
from npivo.curve.stored import StoredCurve
from npivo.fit import Correction, Grouping
from npivo.instrumental.curve_errors import CurveErrors
from npivo.instrumental.debiasing import debias
from npivo.instrumental.weighted import weighted_response
from npivo.rows.fold import Rows


@dataclass(frozen=True)
class OneSample:
    curve: StoredCurve
    errors: CurveErrors

    def covariance(self, rows: Rows) -> Floats:
        return self.errors.covariance(rows)

    def correction(self, rows: Rows, gradients: Floats, grouping: Grouping) -> Correction:
        given = self.curve.coefficients, self.errors.approximate, gradients, grouping
        return debias(self.errors.system, rows, *given)

    def weighted_response(self, rows: Rows, grouping: Grouping) -> Correction:
        return weighted_response(self.errors.system, rows, grouping)
