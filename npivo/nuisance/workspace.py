"""What every step of a fit shares: the rows, samples to learn from, and what a row is worth."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import (
    FULLY_RESOLVED_ROWS,
    HINT_STRETCH,
    IDLE_AMPLITUDE,
    LEARNING_ROWS,
    LEVELS_APART,
    MOST_RANK_GROWTH,
    MOST_TUNING_ROWS,
    NEGLIGIBLE_DEPENDENCE,
    RANK_GROWTH,
    START_AMPLITUDE,
    TUNING_ROWS,
    TUNING_ROWS_FACTOR,
    TUNING_ROWS_POWER,
    TUNING_SEED,
    USUAL_RANK,
)
from npivo.gp.evidence import left_over
from npivo.gp.likelihood import TuningProblem
from npivo.gp.terms import Bumps, KernelTerm, landmark_luck, unplaced_bumps
from npivo.gp.tuning import typical_lengthscale
from npivo.nuisance.choices import Choices
from npivo.nuisance.layout import Layout, controls, make_layout
from npivo.rows.block import Block
from npivo.rows.fold import Rows, by_row
from npivo.rows.sums import Summer
from npivo.rows.worth import design_effects, mean_copies, observed, weighting_effect, without_copies
from npivo.schema import Schema


@dataclass(frozen=True)
class Workspace:
    layout: Layout
    summer: Summer
    sample: Block
    large_sample: Block  # for what the covariates do beyond the kernels
    worth: float  # of a row, as a share of an independent one: a likelihood's weight
    sample_worth: float
    large_worth: float
    alike_in_clusters: bool  # the covariates are, so that a function of them could learn clusters
    design_effect: float  # of the instruments' moments, beyond what `worth` allows for
    copies: float  # of the typical row, itself included
    level_means: Floats  # on the sample: the absorbed factors' effects on x, z, the controls and y
    rank_scale: float
    first_stage_dependence: float  # as `design_effect`, for the treatments alone
    choices: Choices = field(default_factory=Choices)

    def within(self, *part: Hashable) -> Workspace:
        """For one part of the fit, whose choices are noted apart."""
        return replace(self, choices=self.choices.within(*part))

    @property
    def afresh(self) -> Workspace:
        """For the outcome's mean, so that no earlier choice can let the covariates through."""
        return replace(self, choices=Choices())

    @property
    def for_instruments(self) -> Workspace:
        """With what a row is worth to a function of the instruments. Where those are set by
        cluster, a fit that counted every row would learn the clusters' own shocks."""
        share = 1 / max(self.first_stage_dependence - NEGLIGIBLE_DEPENDENCE, 1.0)
        return replace(
            self,
            worth=self.worth * share,
            sample_worth=self.sample_worth * share,
            large_worth=self.large_worth * share,
        )

    @property
    def effective_rows(self) -> float:
        """The independent rows that the sample is worth, after the unshrunk controls."""
        within = self.worth * left_over(self.summer.rows.count, self.summer.levels)
        return left_over(within, self.control_width)

    @property
    def resolving_rows(self) -> float:
        """The rows for which ranks are set."""
        rows = self.effective_rows
        return float(min(rows, np.sqrt(FULLY_RESOLVED_ROWS * rows)))

    @property
    def control_width(self) -> int:
        return controls(self.sample.take(slice(1))).shape[1]

    @property
    def weights(self) -> Floats:
        return self.sample.weights * self.sample_worth

    def problem(
        self, points: Floats, flat: Floats, target: Floats, outcome: bool = False
    ) -> TuningProblem:
        """A regression on the sample. Level means stand in for absorbed factors (Mundlak 1978)."""
        means = self.level_means if outcome else self.level_means[:, :-1]
        return TuningProblem(points, np.hstack([flat, means]), target, self.weights)

    def term(
        self,
        name: str,
        columns: Integers,
        share: float,
        hints: Floats | None = None,
        multiplier: int | None = None,
    ) -> KernelTerm:
        """A term to tune, with a `share` of the usual rank, starting at any shorter `hints`."""
        owners = self.layout.owners[columns]
        start = np.full(len(columns), typical_lengthscale(len(np.unique(owners))))
        if hints is not None:
            start = np.minimum(start, HINT_STRETCH * hints[columns])
        rank = max(2, round(share * USUAL_RANK * self.rank_scale))
        bumps = unplaced_bumps(columns, start)
        return KernelTerm(name, bumps, owners, rank, START_AMPLITUDE, multiplier)

    def level_terms(self, name: str, multiplier: int) -> tuple[KernelTerm, ...]:
        """A slope for every level of each covariate that has many."""
        return tuple(
            KernelTerm(
                name,
                Bumps(columns, np.full(len(columns), LEVELS_APART), np.eye(len(columns))),
                self.layout.owners[columns],
                len(columns),
                IDLE_AMPLITUDE,
                multiplier,
            )
            for columns in self.layout.large_factors
        )

    def by_row(self, function: Callable[[Block], Floats]) -> Floats:
        """The function at each row of the large sample."""
        return by_row(self.large_sample, function)

    def summed(self, function: Callable[[Block], Floats]) -> Floats:
        """Its sum over the blocks of the large sample."""
        return Rows.of(self.large_sample).sum(lambda block: (function(block),))[0]

    def for_all_rows(
        self, terms: tuple[KernelTerm, ...], points: Floats, seed: int = TUNING_SEED
    ) -> tuple[KernelTerm, ...]:
        """The terms with as many landmarks as the whole sample supports."""
        luck = landmark_luck(len(points), seed)
        growth = (self.effective_rows / FULLY_RESOLVED_ROWS) ** RANK_GROWTH
        growth = min(max(growth, 1.0), MOST_RANK_GROWTH)
        return tuple(term.relocated(points, luck, self.resolving_rows, growth) for term in terms)


def prepare(schema: Schema, rows: Rows, rank: int | None) -> Workspace:
    summer = Summer(schema, rows)
    grown = TUNING_ROWS_FACTOR * rows.count**TUNING_ROWS_POWER
    size = round(max(TUNING_ROWS, grown))
    sample = rows.sample(size, TUNING_SEED)
    large = rows.sample(round(LEARNING_ROWS * np.sqrt(rows.count)), TUNING_SEED)
    effects = summer.products(observed)[1] if summer.levels else None
    by_column, copies = design_effects(rows, sample, effects), mean_copies(large)
    of_z, _, of_o, _ = np.hsplit(by_column, np.cumsum([schema.width("z"), 1, schema.width("o")]))
    instruments, first_stage, covariates = (
        float(each.mean(axis=1).max()) / copies if each.size else 1.0
        for each in (of_z, of_z[:-1], of_o)
    )
    dependence = max(covariates - NEGLIGIBLE_DEPENDENCE, 1.0)
    if dependence > 1 and len(sample) < rows.count:
        sample = rows.sample(min(round(size * dependence), MOST_TUNING_ROWS), TUNING_SEED)
    worth = 1 / (weighting_effect(rows) * copies * dependence)
    large_rows = len(large) * worth
    if copies > 1:
        sample, large = without_copies(sample), without_copies(large)
    return Workspace(
        make_layout(schema, sample),
        summer,
        sample,
        large,
        worth,
        float(1 / (np.mean(sample.weights**2) * dependence)),
        large_rows / len(large),
        dependence > 1,
        max(instruments / dependence, 1.0),
        copies,
        effects(sample) if effects else np.empty((len(sample), 0)),
        1.0 if rank is None else rank / USUAL_RANK,
        first_stage / dependence,
    )
