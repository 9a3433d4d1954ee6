"""Sums of instruments times residuals, and their covariance, for many statistics in one pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import SAMPLE_ROWS
from npivo.data.span import UNEXPLAINED_WITHIN, Span
from npivo.gp.algebra import spans
from npivo.instrumental.system import System
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import effect_columns


@dataclass(frozen=True)
class Moments:
    """k products of an instrument and a residual, each given as weights on the system's columns."""

    instruments: Floats  # (columns, k)
    residuals: Floats  # (columns, k), or (columns, 1) where all share one
    freedom: float  # the parameters that were fitted to get the residuals


@dataclass(frozen=True)
class Measured:
    total: Floats
    covariance: Floats

    def wald(self) -> float:
        """Several ways of clustering can leave directions with no variance, which are left out."""
        variances, directions = np.linalg.eigh(self.covariance)
        known = variances > 1e-12 * variances[-1]
        return float(np.sum((self.total @ directions[:, known]) ** 2 / variances[known]))


def measure(system: System, rows: Rows, wanted: dict[str, Moments]) -> dict[str, Measured]:
    instruments = np.hstack([each.instruments for each in wanted.values()])
    residuals = [
        np.broadcast_to(each.residuals, each.instruments.shape) for each in wanted.values()
    ]
    scores = partial(_scores, system, instruments, np.hstack(residuals))
    total, covariance = rows.score_moments(scores)
    blocks = spans([each.instruments.shape[1] for each in wanted.values()])
    return {
        name: Measured(
            total[span], covariance[span, span] * system.small_sample_factor(rows, each.freedom)
        )
        for (name, each), span in zip(wanted.items(), blocks, strict=True)
    }


def _scores(system: System, instruments: Floats, residuals: Floats, block: Block) -> Floats:
    columns = system.columns(block)
    return (columns @ instruments) * (columns @ residuals)


def covariances_within(rows: Rows, scores: Callable[[Block], Floats]) -> Floats:
    """(sets, k, k): the covariance of each set's sums, from scores (sets, k, rows) of mean near 0.

    Independent rows skip the products between sets, which would be nearly all of the cost.
    """
    if rows.dependence.clusters or rows.dependence.maxlags:
        sets, size, _ = scores(rows.sample(SAMPLE_ROWS).take(slice(1))).shape
        covariance = rows.score_moments(partial(_side_by_side, scores))[1]
        return np.array([covariance[own, own] for own in spans([size] * sets)])
    weight, totals, squared, crossed, products = rows.sum(partial(_sums_within, scores))
    means = totals[:, None] / weight
    half = (crossed[:, :, None] - squared / 2 * means.swapaxes(1, 2)) * means
    return np.asarray((products - half - half.swapaxes(1, 2)) * rows.dependence.centring_factor)


def _side_by_side(scores: Callable[[Block], Floats], block: Block) -> Floats:
    return scores(block).reshape(-1, len(block)).T


def _sums_within(scores: Callable[[Block], Floats], block: Block) -> tuple[Any, ...]:
    weighted, weights = scores(block), block.weights
    weighted *= weights
    sums = weighted @ np.column_stack([np.ones(len(block)), weights])
    products = weighted @ weighted.swapaxes(1, 2)
    return weights.sum(), sums[..., 0], weights @ weights, sums[..., 1], products


@dataclass(frozen=True)
class Partialled:
    """The model's variables less what flexible functions of the covariates predict of them."""

    outcome: Floats
    treatments: Floats
    instruments: Floats
    shifts: Floats  # what the instruments add to the treatments' mean, curvature and all
    freedom: float


def partial_out_covariates(system: System) -> Partialled:
    parts, model = system.parts, system.covariates_model()
    variables = [-1], parts.treatments, plain_instruments(system), parts.shifts
    y, treatments, z, shifts = (model.residual(system.select(each)) for each in variables)
    return Partialled(y, treatments, z, shifts, model.freedom + system.learnt_freedom)


def linear_controls(system: System) -> Integers:
    """Columns that span the constant, the covariates and the linear controls, with none to spare.

    The first after the constant are a proximal model's treatments.
    """
    schema = system.schema
    columns = [1 + column for variable in schema.o for column in effect_columns(variable)]
    columns += [1 + schema.width("o") + c for v in schema.linear for c in effect_columns(v)]
    return _new_columns(system, np.empty(0, np.int64), np.array([0, *columns]))


def plain_instruments(system: System) -> Integers:
    """The instruments' own columns, less each factor's first level and whatever else is spanned."""
    return _new_columns(system, linear_controls(system), system.instrument_columns)


def _new_columns(system: System, given: Integers, candidates: Integers) -> Integers:
    span = Span(system.gram / system.count, UNEXPLAINED_WITHIN)
    span.add([*given, *candidates])
    return np.array(span.pivots[len(given) :], np.int64)
