"""Sums of instruments times residuals, and their covariance, for many statistics in one pass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block, Rows
from npivo.default import pilot
from npivo.default.sketch import sketched_covariance
from npivo.default.tuned_fit import TunedFit
from npivo.gp.algebra import spans

_VARIANCE_TOLERANCE = 0.15  # relative, for the worst of many moments


@dataclass(frozen=True)
class Moments:
    """k products of an instrument and a residual, each given as weights on the design's columns."""

    instruments: Floats  # (columns, k)
    residuals: Floats  # (columns, k), or (columns, 1) where all share one
    freedom: float  # the parameters that were fitted to get the residuals


@dataclass(frozen=True)
class Measured:
    total: Floats
    covariance: Floats

    def wald(self) -> float:
        return float(self.total @ np.linalg.lstsq(self.covariance, self.total, rcond=1e-12)[0])


def measure(fit: TunedFit, rows: Rows, wanted: dict[str, Moments]) -> dict[str, Measured]:
    instruments = np.hstack([each.instruments for each in wanted.values()])
    residuals = [
        np.broadcast_to(each.residuals, each.instruments.shape) for each in wanted.values()
    ]
    scores = partial(_scores, fit, instruments, np.hstack(residuals))
    total = (instruments * (fit.gram @ np.hstack(residuals))).sum(axis=0)
    covariance = sketched_covariance(rows, scores, _VARIANCE_TOLERANCE)
    if covariance is None:
        total, covariance = rows.score_moments(scores)
    blocks = spans([each.instruments.shape[1] for each in wanted.values()])
    return {
        name: Measured(
            total[span], covariance[span, span] * fit.small_sample_factor(rows, each.freedom)
        )
        for (name, each), span in zip(wanted.items(), blocks, strict=True)
    }


def _scores(fit: TunedFit, instruments: Floats, residuals: Floats, block: Block) -> Floats:
    columns = fit.columns(block)
    return (columns @ instruments) * (columns @ residuals)


def select(fit: TunedFit, columns: slice | Integers | list[int]) -> Floats:
    """Some of the design's columns, as weights on all of them."""
    return np.eye(len(fit.gram))[:, columns]


@dataclass(frozen=True)
class Partialled:
    """The model's variables less what flexible functions of the covariates predict of them."""

    outcome: Floats
    treatments: Floats
    instruments: Floats
    indices: Floats  # E[X | Z, O]
    freedom: float


def partial_out_covariates(fit: TunedFit) -> Partialled:
    parts, x = fit.design.parts, fit.design.features.layout.x
    model = fit.instrumental_model(pilot.EXOGENOUS, exogenous=True)
    treatments = select(fit, parts.endogenous.start + x)
    z = select(fit, parts.instruments)[:, : len(fit.design.probes.instrument_columns)]
    indices = treatments - select(fit, parts.mirror.start + x)
    variables = select(fit, [-1]), treatments, z, indices
    y, treatments, z, indices = (model.residual(each) for each in variables)
    return Partialled(y, treatments, z, indices, model.freedom)


def project(gram: Floats, onto: Floats, targets: Floats) -> Floats:
    """The least-squares fit of the targets on variables that may repeat each other."""
    products = onto.T @ gram
    return onto @ np.linalg.lstsq(products @ onto, products @ targets, rcond=1e-11)[0]
