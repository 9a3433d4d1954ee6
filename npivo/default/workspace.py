"""What every step of a fit shares: the rows, a sample to tune on, and what a row is worth."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block, Rows
from npivo.data.schema import Schema
from npivo.default.layout import Layout, controls, make_layout
from npivo.gp.evidence import left_over
from npivo.gp.likelihood import Problem
from npivo.gp.screening import linear_coefficients
from npivo.gp.terms import Term, landmark_luck, unplaced_bumps
from npivo.gp.tuning import typical_lengthscale
from npivo.rows.sums import LevelEffects, Summer

_LARGEST_SAMPLE = 12_000
_USUAL_RANK = 60  # of the largest terms, which a `rank` that the user gives replaces


@dataclass(frozen=True)
class Workspace:
    layout: Layout
    summer: Summer
    sample: Block
    worth: float  # of a row, as a share of an independent one: a likelihood's weight
    sample_worth: float
    level_means: Floats  # on the sample: the absorbed factors' effects on x, z, the controls and y
    seed: int
    rank_scale: float

    @property
    def effective_rows(self) -> float:
        """The independent rows that the sample is worth, after the unshrunk controls."""
        within = self.worth * left_over(self.summer.rows.count, self.summer.levels)
        return left_over(within, self.control_width)

    @property
    def resolving_rows(self) -> float:
        """The rows for which ranks are set. Each column costs time in every row, so beyond 1,000
        they follow the square root."""
        return float(min(self.effective_rows, np.sqrt(1000 * self.effective_rows)))

    @property
    def control_width(self) -> int:
        return controls(self.sample.take(slice(1))).shape[1]

    @property
    def weights(self) -> Floats:
        return self.sample.weights * self.sample_worth

    def problem(
        self, points: Floats, flat: Floats, target: Floats, outcome: bool = False
    ) -> Problem:
        """A regression on the sample. Level means stand in for absorbed factors (Mundlak 1978)."""
        means = self.level_means if outcome else self.level_means[:, :-1]
        return Problem(points, np.hstack([flat, means]), target, self.weights)

    def term(
        self,
        name: str,
        columns: Integers,
        share: float,
        hints: Floats | None = None,
        multiplier: int | None = None,
    ) -> Term:
        """A term to tune, with a `share` of the usual rank, starting at any shorter `hints`."""
        owners = self.layout.owners[columns]
        start = np.full(len(columns), typical_lengthscale(len(np.unique(owners))))
        if hints is not None:
            start = np.minimum(start, 1.3 * hints[columns])
        rank = max(2, round(share * _USUAL_RANK * self.rank_scale))
        return Term(name, unplaced_bumps(columns, start), owners, rank, 0.5, multiplier)

    def for_all_rows(self, terms: tuple[Term, ...], points: Floats) -> tuple[Term, ...]:
        """The terms with as many landmarks as the whole sample supports."""
        luck = landmark_luck(len(points), self.seed)
        growth = min(max(self.effective_rows / 1000, 1.0) ** 0.05, 1.5)
        # Rank matters most where the signal dwarfs the noise.
        boosts = np.clip((np.array([term.amplitude for term in terms]) / 30) ** 0.2, 1.0, 1.4)
        return tuple(
            term.relocated(points, luck, self.resolving_rows, growth * boost)
            for term, boost in zip(terms, boosts, strict=True)
        )


def prepare(schema: Schema, rows: Rows, seed: int, rank: int | None) -> Workspace:
    summer = Summer(schema, rows)
    size = round(max(2000, 20 * rows.count**0.4))
    sample = rows.sample(size, seed)
    effects = summer.products(_observed)[1] if summer.levels else None
    inflation = _dependence_inflation(rows, sample, effects)
    if inflation > 1.5 and len(sample) < rows.count:
        sample = rows.sample(min(round(size * inflation), _LARGEST_SAMPLE), seed)
    (squares,) = rows.sum(_squared_weights)
    return Workspace(
        make_layout(schema, sample),
        summer,
        sample,
        float(rows.count / squares / inflation),
        float(1 / np.mean(sample.weights**2) / inflation),
        effects(sample) if effects else np.empty((len(sample), 0)),
        seed,
        1.0 if rank is None else rank / _USUAL_RANK,
    )


def _squared_weights(block: Block) -> tuple[Floats]:
    return (np.asarray(block.weights @ block.weights),)


def _observed(block: Block) -> Floats:
    return np.hstack([block.x, block.z, controls(block), block.y[:, None]])


def _dependence_inflation(rows: Rows, sample: Block, effects: LevelEffects | None) -> float:
    """The mean design effect (Rao and Scott 1981) of a linear regression on z and the controls:
    that of y or of a treatment, whichever is larger.

    Tuning divides the likelihood by it, so that copies of a row do not count as evidence.
    """
    if rows.dependence.cov_type not in ("cluster", "HAC"):
        return 1.0
    values = _within(effects, sample)
    exogenous, inflation = slice(sample.x.shape[1], -1), 1.0
    for target in (*range(sample.x.shape[1]), -1):
        fitted = linear_coefficients(values[:, exogenous], values[:, target], sample.weights)
        scores = partial(_regression_scores, effects, exogenous, target, fitted)
        dependent = np.diagonal(rows.score_moments(scores)[1])
        (independent,) = rows.sum(partial(_squared_scores, scores))
        if (varies := independent > 1e-9 * independent.max()).any():
            inflation = max(inflation, float(np.mean(dependent[varies] / independent[varies])))
    return inflation


def _within(effects: LevelEffects | None, block: Block) -> Floats:
    return effects.remove(block, _observed(block)) if effects else _observed(block)


def _regression_scores(
    effects: LevelEffects | None, exogenous: slice, target: int, fitted: Floats, block: Block
) -> Floats:
    values = _within(effects, block)
    return values[:, exogenous] * (values[:, target] - values[:, exogenous] @ fitted)[:, None]


def _squared_scores(scores: partial[Floats], block: Block) -> tuple[Floats]:
    return (block.weights**2 @ scores(block) ** 2,)
