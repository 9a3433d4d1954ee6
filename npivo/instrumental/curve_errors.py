"""How far a curve may lie from f, under E[e | Z, O] = 0 alone.

The instruments give a curve of their own, with its noise and the bias that its prior allows. Any
other curve has that error too, and its distance from theirs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.constants import CREDIBLE_DISTANCE
from npivo.instrumental.system import System
from npivo.rows.block import Block
from npivo.rows.fold import Rows


@dataclass(frozen=True)
class CurveErrors:
    system: System
    coefficients: Floats
    instruments: Floats  # weights on the columns
    gains: Floats  # from the instruments' products with y to the instruments' own coefficients
    bias: Floats  # a factor of the covariance of the bias and the distance
    freedom: float

    @property
    def approximate(self) -> Floats:
        """The coefficients' covariance, were the noise independent and of one size."""
        system = self.system
        products = self.instruments.T @ system.gram @ self.instruments
        noise = self.gains @ products @ self.gains.T * system.noise / system.worth
        return np.asarray(noise + self.bias @ self.bias.T)

    def covariance(self, rows: Rows) -> Floats:
        meat = rows.score_moments(self._scores)[1]
        meat *= self.system.small_sample_factor(rows, self.freedom)
        with single_threaded_blas():
            # Kernel columns nearly cancel, and a product with the gains on both sides at once would
            # leave mostly rounding.
            variances, directions = np.linalg.eigh(meat)
            root = np.hstack([self.gains @ (directions * np.sqrt(variances.clip(0))), self.bias])
            return np.asarray(root @ root.T)

    def _scores(self, block: Block) -> Floats:
        columns = self.system.columns(block)
        residuals = columns @ self.system.residual(self.coefficients)
        return np.asarray(columns @ self.instruments * residuals[:, None])


def confront(system: System, coefficients: Floats, weight: float) -> CurveErrors:
    """The curve that keeps at most the share `weight` of its distance from the instruments' own."""
    model, f = system.model(system.priors), system.parts.curve
    posterior = model.regressors[f] @ model.root @ model.root.T
    gains = posterior @ model.relevance.T * system.worth
    distance = np.zeros(len(system.gram))
    distance[f] = coefficients - gains @ (system.gram[-1] @ model.instruments)
    # The functions of the covariates follow the others, and keep whatever precision they had.
    distance[system.parts.exogenous] = 0
    distance = system.covariates_model.residual(distance)[f]
    bias = np.column_stack(
        [np.sqrt(system.noise) * posterior, gains @ system.leaked(model.instruments)]
    )
    freedom = model.freedom + system.learnt_freedom
    own = CurveErrors(system, coefficients - distance, model.instruments, gains, bias, freedom)
    if not weight:
        return own
    # A curve that lies far beyond the instruments' own error has a wrong control function.
    doubt = _relative_size(own, distance) / CREDIBLE_DISTANCE
    return replace(
        own,
        coefficients=own.coefficients + weight / (1 + doubt**2) * distance,
        bias=np.column_stack([bias, weight * distance]),
    )


def _relative_size(errors: CurveErrors, change: Floats) -> float:
    """The mean square of a change in f, over that of f's error, beside functions of o alone."""
    system, columns = errors.system, errors.system.parts.endogenous
    within = system.covariates_model.residual(system.select(columns))
    products = within.T @ system.gram @ within
    error = np.sum(products * errors.approximate[columns, columns])
    return float(change[columns] @ products @ change[columns] / (error + 1e-300))
