"""Constant effects by least squares and 2SLS, and the Anderson-Rubin set for one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Rows
from npivo.data.schema import Schema
from npivo.default.layout import effect_columns
from npivo.diagnostics.records import ConfidenceSet, Effects
from npivo.diagnostics.scores import (
    Measured,
    Moments,
    measure,
    partial_out_covariates,
    plain_instruments,
    project,
)
from npivo.errors import NpivoError
from npivo.instrumental.system import System

_ANGLES = 401


@dataclass(frozen=True)
class LinearFit:
    """Coefficients whose errors are the sums of `moments`."""

    estimates: Floats
    moments: Moments

    def effects(self, measured: Measured) -> Effects:
        return Effects(self.estimates, measured.covariance)


def two_stage(
    gram: Floats,
    outcome: Floats,
    regressors: Floats,
    instruments: Floats,
    reported: int,
    freedom: float,
) -> LinearFit:
    """2SLS, for the first `reported` regressors. `freedom` is what partialling out used."""
    fitted = project(gram, instruments, regressors)
    influence = fitted @ np.linalg.pinv(fitted.T @ gram @ fitted, rcond=1e-12, hermitian=True)
    estimates = influence.T @ gram @ outcome
    residual = outcome - regressors @ estimates
    moments = Moments(influence[:, :reported], residual, freedom + regressors.shape[1])
    return LinearFit(estimates[:reported, 0], moments)


def benchmarks(schema: Schema, system: System) -> tuple[LinearFit, LinearFit | None]:
    """OLS, and 2SLS if there are instruments enough, with the covariates as linear controls."""
    covariates = [1 + column for variable in schema.o for column in effect_columns(variable)]
    covariates += [1 + schema.width("o") + c for v in schema.linear for c in effect_columns(v)]
    x, controls = system.select(system.parts.treatments), system.select([*covariates, 0])
    z = system.select(plain_instruments(system))
    # A proximal model's treatments lead the covariates, and its x are proxies.
    regressors = np.hstack([x, controls] if not schema.proximal else [controls, x])
    reported = sum(len(effect_columns(variable)) for variable in schema.treatments)
    y = system.select([-1])
    ols = two_stage(system.gram, y, regressors, regressors, reported, 0)
    if z.shape[1] < x.shape[1]:
        return ols, None
    return ols, two_stage(system.gram, y, regressors, np.hstack([z, controls]), reported, 0)


def anderson_rubin_set(schema: Schema, rows: Rows, system: System, alpha: float) -> ConfidenceSet:
    """Each b at which y - b x is uncorrelated with the instruments, given the covariates."""
    from scipy.optimize import brentq
    from scipy.special import fdtri

    if schema.proximal:
        raise NpivoError(
            "anderson_rubin() is for an instrumented treatment; a proximal model has none."
        )
    if system.parts.width > 1:
        names = ", ".join(repr(variable.name) for variable in schema.x)
        raise NpivoError(
            f"anderson_rubin() gives a set for one effect, and this model has several: {names}."
        )
    left = partial_out_covariates(system)
    count, clusters = left.instruments.shape[1], rows.dependence.clusters
    if 0 < clusters <= count:
        raise NpivoError(
            f"anderson_rubin() needs more clusters ({clusters}) than instruments ({count})."
        )
    residuals = np.hstack([left.outcome, left.treatments]).repeat(count, axis=1)
    moments = Moments(np.tile(left.instruments, 2), residuals, left.freedom + count)
    measured = measure(system, rows, {"both": moments})["both"]
    units = clusters or rows.count
    # Hotelling's limit, since the covariance is itself estimated.
    limit = count * (units - 1) / (units - count) * fdtri(count, units - count, 1 - alpha)

    def excess(angle: float) -> float:
        mix = np.kron([[math.cos(angle), -math.sin(angle)]], np.eye(count))
        return Measured(mix @ measured.total, mix @ measured.covariance @ mix.T).wald() - float(
            limit
        )

    # The effect is tan(angle), so one closed sweep covers the whole line. The 2SLS estimate joins
    # the grid because a precise set is narrower than its steps.
    estimate = two_stage(
        system.gram, left.outcome, left.treatments, left.instruments, 1, 0
    ).estimates
    angles = np.sort(np.append(np.linspace(-np.pi / 2, np.pi / 2, _ANGLES), np.arctan(estimate)))
    inside = np.array([excess(angle) <= 0 for angle in angles])
    crossings = np.flatnonzero(np.diff(inside))
    ends = [math.tan(brentq(excess, angles[at], angles[at + 1], xtol=1e-14)) for at in crossings]
    ends = [-math.inf] * int(inside[0]) + ends + [math.inf] * int(inside[-1])
    ends = [end * schema.y.scale / schema.x[0].scale for end in ends]
    return ConfidenceSet(tuple(zip(ends[::2], ends[1::2], strict=True)), alpha)
