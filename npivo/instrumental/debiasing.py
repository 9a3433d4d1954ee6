"""Averages of a curve, moved to where the instruments put them.

Each gains the mean of q (y - f), where q is a function of the instruments whose products with f's
columns match the average's gradient: its Riesz representer.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import DOSE_UNDERSMOOTHING, DOUBTED_EXCESS
from npivo.fit import Grouping
from npivo.gp.block_priors import assemble
from npivo.gp.ridge_path import generalised_inverse
from npivo.instrumental.excess import excess_bias
from npivo.instrumental.groups import GROUPS, Widening, wanted_gradients, with_groups
from npivo.instrumental.leftovers import covariate_bias, own_row_bias
from npivo.instrumental.names import DOSE
from npivo.instrumental.system import System
from npivo.rows.block import Block
from npivo.rows.fold import Rows


@dataclass(frozen=True)
class Debiasing:
    """A `Correction`, from variables that are weights on the system's columns."""

    system: System
    shift: Floats
    representers: Floats
    residual: Floats
    surprises: Floats  # for each average: the slopes that move it by 1, less their first stage
    bias: Floats  # the covariance of what the representers leave unbalanced
    freedom: float
    plain: bool = False  # whether the representers rest on the linear first stage

    def scores(self, block: Block) -> Floats:
        columns, system = self.system.columns(block), self.system
        representers = columns @ self.representers
        mean = self.residual @ system.gram @ self.representers / system.count
        own = representers * (columns @ self.residual)[:, None] + (self.shift - mean)
        return np.hstack([own, representers * (columns @ self.surprises)])

    def influence(self, block: Block) -> Floats:
        noise = self.residual @ self.system.gram @ self.residual / self.system.count
        return np.asarray(self.system.columns(block) @ self.representers * np.sqrt(abs(noise)))

    @property
    def exposure(self) -> Floats:
        system = self.system
        return self.representers.T @ system.gram[:, system.instrument_columns] / system.count

    @property
    def covariance(self) -> Floats:
        """With many instruments each of two rows enters the other's, which no row's own score shows
        (Chao, Swanson, Hausman, Newey and Woutersen 2012)."""
        system, parts, count = self.system, self.system.parts, len(self.shift)
        own = parts.plain if self.plain else parts.shifts
        gains = generalised_inverse(system.gram[own, own]) @ system.gram[own] @ self.representers
        errors = np.column_stack([*[self.residual] * count, self.surprises])
        shared = np.tile(gains, 2) * (system.gram[parts.deviations] @ errors)
        shared /= system.effective_rows * system.count
        covariance = (shared.T * system.pairs[int(self.plain)]) @ shared
        if factors := sum(bool(each.pairs) for each in system.schema.z) // parts.width:
            # As if each leave-out mean were all of its treatment's instrument.
            spreads = np.sqrt(np.diagonal(system.gram)[own, None] / system.count)
            means = np.tile(gains * spreads, (factors, 2)) / system.count
            covariance += system.between_rows(means, errors)
        covariance[:count, :count] += self.bias
        return np.asarray(covariance)


def debias(
    system: System,
    rows: Rows,
    coefficients: Floats,
    error: Floats,
    gradients: Floats,
    grouping: Grouping,
    widen: Widening = with_groups,
    ratio: float | None = None,
) -> Debiasing:
    """`error` is the covariance of the coefficients' error; `gradients` is (groups, terms, p).

    `widen` and `ratio` serve two samples: see `excess_bias`.
    """
    places: Integers = np.arange(len(coefficients))
    wanted = wanted_gradients(system, gradients, grouping)
    if grouping.own_moments:
        system, places = widen(system, rows, grouping)
    parts, f = system.parts, system.parts.curve
    priors = [p.scaled(DOSE_UNDERSMOOTHING) if p.name == DOSE else p for p in system.priors]
    model = system.model([*priors, *system.unseen])
    whitened = model.regressors[f].T @ wanted.T
    representers = model.representer(whitened * system.count * system.worth)
    imbalance = wanted - representers.T @ system.gram[:, f] / system.count
    bias = imbalance[:, places] @ error @ imbalance[:, places].T
    groups = [prior for prior in system.priors if prior.name == GROUPS]
    if unknown := [*system.unseen, *groups]:
        blind = imbalance @ assemble(unknown, f.stop)
        bias += blind @ blind.T

    residual = system.select([-1])[:, 0] - system.select(places) @ coefficients
    shift = residual @ system.gram @ representers / system.count
    # The noise is measured about the slopes that the instruments give, and not about the curve's.
    lines = [p for p in system.priors if p.columns[0] < parts.treatments.stop or p.name == GROUPS]
    linear = system.model(lines)
    directions = model.root.T @ whitened
    likeliest = (
        model.regressors @ model.root @ (directions / (directions**2).sum(axis=0).clip(1e-300))
    )
    slopes = system.select(np.concatenate([prior.columns for prior in lines]))
    surprises = model.unexplained(slopes @ (slopes.T @ likeliest))
    residual = linear.residual(residual)
    lost = own_row_bias(system, rows, (model, linear), representers, residual)
    excess, stretch = excess_bias(system, rows, model, whitened, residual, surprises, ratio)
    # A fitted first stage can double the first bias, and the last takes the noise as of one size.
    doubts = np.column_stack([lost, DOUBTED_EXCESS * excess])
    bias += doubts @ doubts.T + covariate_bias(system, representers)
    return Debiasing(
        system,
        shift + lost - excess,
        representers * stretch,
        residual,
        surprises,
        bias,
        model.freedom + system.absorbed_freedom + system.learnt_freedom,
    )
