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

Sets = Callable[[Block], list[Floats]]  # of scores, each (k, rows) and without weights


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
    # Many treatments repeat the same few variables, which are then computed once.
    distinct: dict[bytes, int] = {}

    def places(variables: Floats) -> list[int]:
        return [distinct.setdefault(each.tobytes(), len(distinct)) for each in variables.T]

    pairs = [(places(each.instruments), places(each.residuals)) for each in wanted.values()]
    variables = np.array([np.frombuffer(each) for each in distinct])
    found = measure_apart(rows, partial(_scores, system, variables, pairs))
    return {
        name: Measured(own.total, own.covariance * system.small_sample_factor(rows, each.freedom))
        for (name, each), own in zip(wanted.items(), found, strict=True)
    }


def _scores(
    system: System, variables: Floats, pairs: list[tuple[list[int], list[int]]], block: Block
) -> list[Floats]:
    values = variables @ system.columns(block).T
    return [values[instruments] * values[residuals] for instruments, residuals in pairs]


def measure_apart(rows: Rows, scores: Sets) -> list[Measured]:
    """Each set's sums and their covariance. No score's mean may be far larger than its spread.

    Independent rows skip the products between sets, which would be most of the cost.
    """
    if rows.dependence.clusters or rows.dependence.maxlags:
        sizes = [len(each) for each in scores(rows.sample(SAMPLE_ROWS).take(slice(1)))]
        total, covariance = rows.score_moments(partial(_side_by_side, scores))
        return [Measured(total[own], covariance[own, own]) for own in spans(sizes)]
    weight, squared, *sums = rows.sum(partial(_sums_apart, scores))
    found = []
    for (total, crossed), products in zip(sums[::2], sums[1::2], strict=True):
        half = np.outer(crossed - squared / 2 * total / weight, total / weight)
        found.append(Measured(total, products - half - half.T))
    return found


def _side_by_side(scores: Sets, block: Block) -> Floats:
    return np.concatenate(scores(block)).T


def _sums_apart(scores: Sets, block: Block) -> tuple[Any, ...]:
    weights = block.weights
    powers, sums = np.array([np.ones(len(block)), weights]), []
    for each in scores(block):
        each *= weights
        sums += [powers @ each.T, each @ each.T]
    return weights.sum(), weights @ weights, *sums


@dataclass(frozen=True)
class Partialled:
    """The model's variables less what flexible functions of the covariates predict of them."""

    outcome: Floats
    treatments: Floats
    instruments: Floats
    shifts: Floats  # what the instruments add to the treatments' mean, curvature and all
    freedom: float


def partial_out_covariates(system: System) -> Partialled:
    parts, model = system.parts, system.covariates_model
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
