"""Functions of the covariates, learnt from far more rows than the kernels are tuned on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import block_slices, map_threads
from npivo.constants import (
    FLAT,
    HELD_OUT,
    JOINT_HINT_STRETCH,
    RANK_OF_COLUMN,
    RANK_OF_MEAN,
    TUNING_SEED,
)
from npivo.gp.algebra import spans
from npivo.gp.evidence import solve_ridge
from npivo.gp.fitted import Fitted
from npivo.gp.level_slopes import learn_level_slopes
from npivo.gp.likelihood import TuningProblem
from npivo.gp.screening import linear_residuals, screen
from npivo.gp.surface import SurfaceProblem, learn_surface
from npivo.gp.terms import KernelTerm
from npivo.gp.tuning import tune
from npivo.instrumental.names import COVARIATES
from npivo.nuisance.layout import Layout, controls
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block

# A target, after any columns that explain some of it without a penalty.
Target = Callable[[Block], Floats]

_NONE = np.empty(0, np.int64)


def find_hints(space: Workspace, problem: TuningProblem, columns: Integers, by: Floats) -> Floats:
    """Starting lengthscales for the points' columns: alone (row 0), and times each of `by`."""
    residuals = linear_residuals(problem.flat, problem.target, problem.weights)[:, None]
    columns = columns[space.layout.continuous[columns]]
    hints = np.full((1 + by.shape[1], problem.points.shape[1]), np.inf)
    targets = np.hstack([residuals, residuals * by])
    hints[:, columns] = screen(problem.points[:, columns], targets, problem.weights)
    return hints


def smooth_terms(
    space: Workspace, name: str, columns: Integers, hints: Floats, share: float
) -> list[KernelTerm]:
    """A kernel over all of the columns, and one for each that shows a shape of its own."""
    layout = space.layout
    variables = len(np.unique(layout.owners[columns]))
    if variables == 0 or (variables == 1 and not layout.continuous[columns[0]]):
        return []
    alone = columns[np.isfinite(hints[columns])] if variables > 1 else columns[:0]
    terms = [space.term(name, np.array([column]), RANK_OF_COLUMN, hints) for column in alone]
    softer = hints * (JOINT_HINT_STRETCH if variables > 1 else 1)
    return [*terms, space.term(name, columns, share, softer)]


def curved_mean(space: Workspace, target: Target, columns: Integers, hidden: int = 0) -> Fitted:
    """The target's mean given some covariates, less what the controls give linearly.

    The first `hidden` columns of Block.o are not among those controls.
    """
    terms = space.choices.of("kernels", partial(_tune_mean, space, target, columns, hidden))
    return learn(space, target, terms, hidden)


def _tune_mean(
    space: Workspace, target: Target, columns: Integers, hidden: int
) -> tuple[KernelTerm, ...]:
    points, values = space.layout.points(space.sample), target(space.sample)
    flat = _flat(space.sample, values, hidden)
    problem = space.problem(points, flat, values[:, -1])
    hints = find_hints(space, problem, columns, points[:, :0])[0]
    terms = smooth_terms(space, COVARIATES, columns, hints, RANK_OF_MEAN)
    tuned = tune(problem, terms, TUNING_SEED, thorough=False)
    # A needless control costs little, and one that comes and goes would move the estimates.
    return tuned.terms or space.for_all_rows(tuned.idle, points)


def beyond_kernels(space: Workspace, target: Target, terms: tuple[KernelTerm, ...]) -> Fitted:
    """What rules and learnt waves in the covariates add to some kernels in them."""
    if not len(space.layout.plain_covariates):
        return Fitted()
    return replace(learn(space, target, terms), terms=(), coefficients=())


def learn(
    space: Workspace, target: Target, terms: tuple[KernelTerm, ...], hidden: int = 0
) -> Fitted:
    """The terms and a surface together, beside the controls."""
    layout, sample, summer = space.layout, space.large_sample, space.summer
    if not terms and not len(layout.plain_covariates):
        return Fitted()
    factors = tuple(term.prior_factor() for term in terms)
    columns = _MeanColumns(layout, target, hidden, terms, factors)
    known, values = _table(sample, columns)
    if summer.levels:
        gram, effects = summer.products(columns)
        values -= effects.combined(np.append(-_solve(space, gram), 1.0)[:, None])(sample)[:, 0]
    place = np.arange(len(sample))
    held_out = place >= len(sample) * (1 - 1 / HELD_OUT)
    if sample.cluster is not None and space.alike_in_clusters:
        held_out = sample.cluster % HELD_OUT == 0
    regression = SurfaceProblem(
        layout.points(sample),
        known,
        known.shape[1] - sum(map(len, factors)),
        values,
        sample.weights * space.large_worth,
        held_out,
    )
    searched = space.choices.recalled("has a surface") is not False
    coefficients, surface = learn_surface(
        regression, layout.plain_covariates if searched else _NONE
    )
    space.choices.note("has a surface", bool(len(surface.coefficients)))
    found = Fitted(surfaces=(surface,) if len(surface.coefficients) else ())
    if summer.levels and found:
        # The levels' effects had taken a share of the surface with them.
        coefficients = _solve(space, summer.products(replace(columns, surface=found))[0])
        found = found.times(coefficients[-1])
    blocks = spans([len(factor) for factor in factors], regression.flat)
    own = (factor @ coefficients[span] for factor, span in zip(factors, blocks, strict=True))
    found = Fitted(terms, tuple(own), found.surfaces, surface.missed)
    return _with_level_slopes(space, regression, coefficients[: regression.flat], found)


def _table(sample: Block, columns: _MeanColumns) -> tuple[Floats, Floats]:
    """The regressors, held in single precision to halve their memory, and the target."""
    known = np.empty((len(sample), columns(sample.take(slice(1))).shape[1] - 1), np.float32)
    target = np.empty(len(sample))

    def fill(rows: slice) -> None:
        values = columns(sample.take(rows))
        known[rows], target[rows] = values[:, :-1], values[:, -1]

    map_threads(fill, block_slices(len(sample)))
    return known, target


def _with_level_slopes(
    space: Workspace, regression: SurfaceProblem, flat: Floats, found: Fitted
) -> Fitted:
    """`flat` has the coefficients of the regression's controls."""
    layout, points = space.layout, regression.points
    if not layout.large_factors:
        return found

    def fitted(rows: slice) -> Floats:
        return regression.known[rows, : len(flat)] @ flat + found(points[rows])

    residuals = regression.target - np.concatenate(map_threads(fitted, block_slices(len(points))))
    for levels in layout.large_factors:
        slopes = learn_level_slopes(
            points, residuals, regression.weights, levels, layout.plain_covariates
        )
        if slopes:
            residuals -= slopes(points)
            found += Fitted(surfaces=(slopes,), missed=slopes.missed)
    return found


def _flat(block: Block, values: Floats, hidden: int) -> Floats:
    flat = np.hstack([controls(block), values[:, :-1]])
    flat[:, 1 : 1 + hidden] = 0
    return flat


def _solve(space: Workspace, gram: Floats) -> Floats:
    return solve_ridge(gram * space.worth, space.effective_rows).coefficients


@dataclass(frozen=True)
class _MeanColumns:
    """The regressors, each with the prior N(0, noise), and last the target."""

    layout: Layout
    target: Target
    hidden: int
    terms: tuple[KernelTerm, ...]
    factors: tuple[Floats, ...]
    surface: Fitted | None = None

    def __call__(self, block: Block) -> Floats:
        points, values = self.layout.points(block), self.target(block)
        flat = np.sqrt(FLAT) * _flat(block, values, self.hidden)
        kernels = (term(points) @ own for term, own in zip(self.terms, self.factors, strict=True))
        surface = [self.surface(points)] if self.surface else []
        return np.column_stack([flat, *kernels, *surface, values[:, -1]])
