"""The moments E[q (y - f)] = 0, as sums of products of columns.

Every variable is a vector of weights on those columns, so that one pass over the rows can give the
scores of many estimates and tests at once.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.gp.block_priors import Prior, assemble
from npivo.instrumental.regularised import RegularisedIV
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.levels import LevelEffects
from npivo.schema import Schema


class Parts(NamedTuple):
    """The columns, in order; the outcome comes after them."""

    exogenous: slice  # f's columns in o alone; the first is a constant
    endogenous: slice  # f's other columns; the first are the treatments themselves
    instruments: slice  # for each of those, what z adds to its mean given o, from other rows
    deviations: slice  # each treatment less its mean given (z, o)
    plain: slice  # for each treatment, its linear first stage from other rows
    x: slice  # as they are in the data. These and the rest are for the diagnostics
    z: slice
    moderators: slice

    @property
    def curve(self) -> slice:
        return slice(0, self.endogenous.stop)

    @property
    def width(self) -> int:
        """Of the treatment columns."""
        return self.plain.stop - self.plain.start

    @property
    def treatments(self) -> slice:
        return slice(self.endogenous.start, self.endogenous.start + self.width)

    @property
    def shifts(self) -> slice:
        """The treatments' own instruments."""
        return slice(self.instruments.start, self.instruments.start + self.width)


class MomentColumns(Protocol):
    @property
    def parts(self) -> Parts: ...

    def __call__(self, block: Block) -> Floats: ...


@dataclass(frozen=True)
class System:
    schema: Schema
    source: MomentColumns
    effects: LevelEffects
    gram: Floats  # the weighted products of the columns, less their absorbed effects
    count: int
    worth: float  # of a row, as a share of an independent one
    noise: float  # the variance of y - f
    priors: tuple[Prior, ...]  # of f's coefficients, in the outcome's units
    unseen: tuple[Prior, ...]  # effects that may vary where the instruments move nobody
    anchors: Integers  # the exogenous columns in which each group has a coefficient of its own
    pairs: Floats  # (2, treatments): the squared hat matrices of `shifts` and `plain`, summed
    absorbed_freedom: int
    learnt_freedom: float  # spent on learning the exogenous columns from the outcome
    design_effect: float = 1.0  # of the instruments' moments, beyond what `worth` allows for
    # Of the instruments' mean given the covariates, and the outcome's, in degrees of freedom.
    unlearnt: tuple[float, float] = (0.0, 0.0)
    bends: tuple[Integers, ...] = ()  # the columns of each treatment's curvature, slowest first
    leaks: Floats | float = 0.0  # how far each of `plain` may still seem to act on y by itself

    @property
    def effective_rows(self) -> float:
        """The independent rows that the instruments' moments are worth."""
        return self.count * self.worth / self.design_effect

    @property
    def parts(self) -> Parts:
        return self.source.parts

    @property
    def instrument_columns(self) -> Integers:
        """The instruments as they are, less each factor's first level."""
        return self.parts.z.start + np.arange(sum(len(v.effect_names) for v in self.schema.z))

    def columns(self, block: Block) -> Floats:
        return self.effects.remove(block, self.source(block))

    def select(self, columns: slice | Integers | list[int]) -> Floats:
        """Some of the columns, as weights on all of them."""
        return np.eye(len(self.gram))[:, columns]

    def residual(self, coefficients: Floats) -> Floats:
        return self.select([-1])[:, 0] - self.select(self.parts.curve) @ coefficients

    def instrumented(self, variables: Floats) -> Floats:
        """The instruments of some combinations of f's columns."""
        parts, instruments = self.parts, variables.copy()
        instruments[parts.instruments] += variables[parts.endogenous]
        instruments[parts.endogenous] = 0
        return instruments

    def regressors(self, priors: Sequence[Prior]) -> Floats:
        """Combinations of f's columns whose coefficients have the prior N(0, noise I)."""
        return assemble(list(priors), len(self.gram)) / np.sqrt(self.noise)

    def model_of(self, names: Collection[str]) -> RegularisedIV:
        """Of the named blocks of f alone."""
        return self.model([prior for prior in self.priors if prior.name in names])

    def model(self, priors: Sequence[Prior], exogenous: bool = False) -> RegularisedIV:
        """An `exogenous` model's columns are their own instruments."""
        regressors = self.regressors(priors)
        instruments = regressors if exogenous else self.instrumented(regressors)
        return RegularisedIV.of(self.gram * self.worth, regressors, instruments)

    @cached_property
    def covariates_model(self) -> RegularisedIV:
        """Flexible functions of the covariates alone."""
        priors = [p for p in self.priors if p.columns[0] < self.parts.exogenous.stop]
        return self.model(priors, exogenous=True)

    def between_rows(self, means: Floats, errors: Floats) -> Floats:
        """The covariance that sums of instruments times errors gain because two rows, or two
        clusters, enter each other's leave-out means. `means` has each sum's weight on each.

        Confounding may lie wholly between the clusters, so their term is its upper bound.
        """
        variables = [each for each in self.schema.z if each.pairs]
        deviations = np.resize(np.r_[self.parts.deviations], len(variables))
        gram = self.gram / self.count
        shared = means * (gram[deviations] @ errors)
        of_rows = np.array([each.pairs for each in variables]) / self.worth
        of_clusters = [each.cluster_pairs for each in variables] * np.diagonal(gram)[deviations]
        clusters = (means.T * of_clusters) @ means * (errors.T @ gram @ errors)
        return np.asarray((shared.T * of_rows) @ shared + clusters)

    def centred_pulls(self) -> Floats:
        return self.covariates_model.residual(self.select(self.parts.plain))

    def leaked(self, variables: Floats) -> Floats:
        """A factor of the covariance of what `leaks` add to the variables' products with y."""
        if not np.any(self.leaks):
            return np.zeros((variables.shape[1], 0))
        return np.asarray(variables.T @ (self.gram @ self.centred_pulls()) * self.leaks)

    def small_sample_factor(self, rows: Rows, freedom: float) -> float:
        return rows.dependence.small_sample_factor(self.count, freedom + self.absorbed_freedom)
