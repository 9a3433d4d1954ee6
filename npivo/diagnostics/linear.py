"""Constant effects by least squares and 2SLS, and the Anderson-Rubin set for one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.diagnostics.records import ConfidenceSet, Effects
from npivo.diagnostics.scores import (
    Measured,
    Moments,
    linear_controls,
    measure,
    partial_out_covariates,
    plain_instruments,
)
from npivo.errors import NpivoError
from npivo.gp.algebra import project
from npivo.instrumental.system import System
from npivo.rows.fold import Rows
from npivo.schema import Schema

_ANGLES = 401


@dataclass(frozen=True)
class LinearFit:
    """Coefficients whose errors are the sums of `moments`."""

    estimates: Floats
    moments: Moments

    def effects(self, measured: Measured, df: float) -> Effects:
        return Effects(self.estimates, measured.covariance, df=np.full(len(self.estimates), df))


def two_stage(
    gram: Floats,
    outcomes: Floats,
    regressors: Floats,
    instruments: Floats,
    reported: int,
) -> LinearFit:
    """2SLS of each outcome in turn, for the first `reported` regressors."""
    fitted = project(gram, instruments, regressors)
    influence = fitted @ np.linalg.pinv(fitted.T @ gram @ fitted, rcond=1e-12, hermitian=True)
    estimates = influence.T @ gram @ outcomes
    residuals = (outcomes - regressors @ estimates).repeat(reported, axis=1)
    influence = np.tile(influence[:, :reported], outcomes.shape[1])
    moments = Moments(influence, residuals, regressors.shape[1])
    return LinearFit(estimates[:reported].T.ravel(), moments)


def benchmarks(schema: Schema, system: System) -> dict[str, LinearFit]:
    """With the covariates as linear controls, by their fields in `Diagnostics`."""
    x, controls = system.select(system.parts.x), system.select(linear_controls(system))
    z, y = system.select(plain_instruments(system)), system.select([-1])
    # A proximal model's treatments lead the covariates, and its x are proxies.
    controls = np.roll(controls, -1, axis=1)
    regressors = np.hstack([controls, x] if schema.proximal else [x, controls])
    reported = sum(len(variable.effect_names) for variable in schema.treatments)
    exogenous, fit = np.hstack([z, controls]), partial(two_stage, system.gram)
    found = {
        "ols": fit(y, regressors, regressors, reported),
        "reduced_form": fit(y, exogenous, exogenous, z.shape[1]),
        "first_stages": fit(x, exogenous, exogenous, z.shape[1]),
    }
    if z.shape[1] >= x.shape[1]:
        found["linear_2sls"] = fit(y, regressors, exogenous, reported)
    return found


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
    means = np.flatnonzero([each.pairs for each in schema.z for _ in each.effect_names])
    weights = moments.instruments[system.parts.z][means]
    covariance = measured.covariance + system.between_rows(weights, residuals)
    # Hotelling's limit, since the covariance is itself estimated.
    df = max(min(rows.dependence.df, rows.count - 1), count)
    limit = count * df / (df - count + 1) * fdtri(count, df - count + 1, 1 - alpha)

    def excess(angle: float) -> float:
        mix = np.kron([[math.cos(angle), -math.sin(angle)]], np.eye(count))
        return Measured(mix @ measured.total, mix @ covariance @ mix.T).wald() - float(limit)

    # The effect is tan(angle), so one closed sweep covers the whole line. The 2SLS estimate joins
    # the grid because a precise set is narrower than its steps.
    estimate = two_stage(system.gram, left.outcome, left.treatments, left.instruments, 1).estimates
    angles = np.sort(np.append(np.linspace(-np.pi / 2, np.pi / 2, _ANGLES), np.arctan(estimate)))
    inside = np.array([excess(angle) <= 0 for angle in angles])
    crossings = np.flatnonzero(np.diff(inside))
    ends = [math.tan(brentq(excess, angles[at], angles[at + 1], xtol=1e-14)) for at in crossings]
    ends = [-math.inf] * int(inside[0]) + ends + [math.inf] * int(inside[-1])
    ends = [end * schema.y.scale / schema.x[0].scale for end in ends]
    return ConfidenceSet(tuple(zip(ends[::2], ends[1::2], strict=True)), alpha)
