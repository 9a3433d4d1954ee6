"""Stage I's first step: where the treatment lies, and how widely, given Z and O."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block
from npivo.default.layout import Layout, controls
from npivo.default.warp import Warp, normal_scores, warp_gain
from npivo.default.workspace import Workspace
from npivo.gp.algebra import spans
from npivo.gp.block_priors import (
    Prior,
    assemble,
    column_blocks,
    isotropic,
    retuned,
    whiten,
    whitened_spans,
)
from npivo.gp.evidence import FLAT, solve_ridge
from npivo.gp.likelihood import Likelihood, Problem, Tuned
from npivo.gp.screening import linear_residuals, screen
from npivo.gp.splines import Waves, fit_waves
from npivo.gp.terms import Term
from npivo.gp.tuning import tune
from npivo.rows.sums import LevelEffects

_NARROWEST_SPREAD = 0.25  # of the mean
_INSTRUMENTS = "instruments"
_TREND_WAVES = 4
_TELLING_INFORMATION, _MOST_ERRORS = 0.05, 24


@dataclass(frozen=True)
class KernelSum:
    """A fitted sum of terms."""

    terms: tuple[Term, ...]
    coefficients: tuple[Floats, ...]

    def __call__(self, points: Floats) -> Floats:
        total = np.zeros(len(points))
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            total += np.einsum("ij,j->i", term(points), coefficients)
        return total

    def slope(self, points: Floats, column: int) -> Floats:
        total = np.zeros(len(points))
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            total += term.bumps.slope(points, column) @ coefficients
        return total


_NOTHING = KernelSum((), ())


@dataclass(frozen=True)
class Trend:
    """What the covariates alone say of one treatment column."""

    linear: Floats  # E[X | O] on the controls
    curved: KernelSum  # and its remainder
    baseline: KernelSum  # the index's curved part, averaged over the instruments
    direction: Floats  # the index's linear part, on the covariates
    center: float  # of the sum of those two parts
    scale: float
    waves: Waves  # along that sum: the shapes in which stage I passes the covariates on

    def position(self, block: Block, baseline: Floats) -> Floats:
        return (np.einsum("ij,j->i", block.o, self.direction) + baseline - self.center) / self.scale


@dataclass(frozen=True)
class Location:
    """E[X | Z, O] for one treatment column, and the typical size of x's deviation from it."""

    warp: Warp | None  # if there is one, X stands for the warped treatment
    terms: tuple[Term, ...]
    # On the controls, z and the terms' columns: the index, then the main directions of its error,
    # each as large as its standard deviation over that of x's deviation.
    coefficients: Floats
    effects: LevelEffects
    instrument_freedom: float  # the degrees of freedom that the instruments' terms used
    spread: KernelSum = _NOTHING  # relative to `mean_spread`
    spread_intercept: float = 1.0
    mean_spread: float = 1.0

    def index_and_errors(
        self, block: Block, points: Floats, flat: Floats, errors: bool = False
    ) -> Floats:
        """The index as a column, then its error directions if they are wanted."""
        coefficients = self.coefficients if errors else self.coefficients[:, :1].copy()
        values = flat @ coefficients[: flat.shape[1]]
        blocks = spans([term.bumps.rank for term in self.terms], flat.shape[1])
        for term, span in zip(self.terms, blocks, strict=True):
            values += term(points) @ coefficients[span]
        if len(self.effects.starts):
            values += self.effects(block)[:, : values.shape[1]]
        return values

    def scale(self, points: Floats) -> Floats:
        relative = np.maximum(self.spread_intercept + self.spread(points), _NARROWEST_SPREAD)
        return self.mean_spread * relative


def locate(
    layout: Layout, locations: tuple[Location, ...], block: Block, with_errors: bool = False
) -> tuple[Floats, Floats, list[Floats]]:
    """The points with stage I's columns filled in, and each treatment's spread and index errors."""
    points, flat = layout.points(block), _flat(block)
    scales, errors = np.empty((len(block), len(locations))), []
    for x, (index, location) in enumerate(zip(layout.index, locations, strict=True)):
        values = location.index_and_errors(block, points, flat, with_errors)
        points[:, index] = values[:, 0]
        points[:, layout.deviation[x]] = warped(location.warp, points[:, x]) - values[:, 0]
        errors.append(values[:, 1:])
        scales[:, x] = location.scale(points)
    set_deviations(layout, points, points[:, layout.deviation], scales)
    return points, scales, errors


def warped(warp: Warp | None, column: Floats) -> Floats:
    return warp(column) if warp else column


def set_deviations(layout: Layout, points: Floats, deviations: Floats, scales: Floats) -> None:
    points[:, layout.deviation] = deviations
    points[:, layout.standardised] = deviations / scales


def find_hints(space: Workspace, problem: Problem, columns: Integers, by: Floats) -> Floats:
    """Starting lengthscales for the points' columns: alone (row 0), and times each of `by`."""
    residuals = linear_residuals(problem.flat, problem.target, problem.weights)[:, None]
    columns = columns[space.layout.continuous[columns]]
    hints = np.full((1 + by.shape[1], problem.points.shape[1]), np.inf)
    targets = np.hstack([residuals, residuals * by])
    hints[:, columns] = screen(problem.points[:, columns], targets, problem.weights)
    return hints


def smooth_terms(
    space: Workspace, name: str, columns: Integers, hints: Floats, share: float
) -> list[Term]:
    """A kernel over all of the columns, and one for each that shows a shape of its own."""
    layout = space.layout
    variables = len(np.unique(layout.owners[columns]))
    if variables == 0 or (variables == 1 and not layout.continuous[columns[0]]):
        return []
    alone = columns[np.isfinite(hints[columns])] if variables > 1 else columns[:0]
    terms = [space.term(name, np.array([column]), 0.5, hints) for column in alone]
    softer = hints * (2 if variables > 1 else 1)
    return [*terms, space.term(name, columns, share, softer)]


def fit_covariate_trend(space: Workspace, column: int, location: Location) -> Trend:
    """Left out of f, or shrunk there, these would pass for instruments."""
    layout, sample = space.layout, space.sample
    points = layout.points(sample)
    problem = space.problem(points, controls(sample), points[:, column])
    hints = find_hints(space, problem, layout.o, points[:, :0])[0]
    terms = smooth_terms(space, "covariates", layout.o, hints, 0.7)
    tuned = tune(problem, terms, space.seed, thorough=False)
    linear, curved = (
        tuned.flat_coefficients[: space.control_width],
        KernelSum(tuned.terms, tuned.coefficients),
    )
    baseline, direction = (
        _baseline(space, location, points),
        location.coefficients[1 : 1 + len(layout.o), 0],
    )
    place = sample.o @ direction + baseline(points)
    center, scale = float(place.mean()), float(place.std()) + 1e-6
    waves = fit_waves((place - center) / scale, space.weights, _TREND_WAVES)
    return Trend(linear, curved, baseline, direction, center, scale, waves)


def _baseline(space: Workspace, location: Location, points: Floats) -> KernelSum:
    terms, coefficients = [], []
    widths = [term.bumps.rank for term in location.terms]
    for term, span in zip(
        location.terms, spans(widths, len(location.coefficients) - sum(widths)), strict=True
    ):
        in_o = np.isin(term.bumps.columns, space.layout.o)
        if in_o.any():
            along_z = 1.0 if in_o.all() else term.bumps.restricted(~in_o)(points).mean(axis=0)
            terms.append(term.restricted(in_o))
            coefficients.append(location.coefficients[span, 0] * along_z)
    return KernelSum(tuple(terms), tuple(coefficients))


def trend_sums(trends: tuple[Trend, ...]) -> list[KernelSum]:
    """Those that are columns of f, with each treatment's `curved` first."""
    return [trend.curved for trend in trends] + [trend.baseline for trend in trends]


def fit_location(space: Workspace, column: int) -> tuple[Location, bool]:
    """Also says whether tuning converged."""
    layout, sample = space.layout, space.sample
    points, flat = layout.points(sample), _flat(sample)
    problem = space.problem(points, flat, points[:, column])
    exogenous = np.concatenate([layout.o, layout.z])
    centred = linear_residuals(controls(sample), sample.z, space.weights)
    pull = problem.target - linear_residuals(centred, problem.target, space.weights)
    hints, joint_hints = find_hints(space, problem, exogenous, pull[:, None])
    terms = smooth_terms(space, "covariates", layout.o, hints, 0.6)
    terms += smooth_terms(space, _INSTRUMENTS, layout.z, hints, 0.5)
    if len(layout.o):
        terms.append(space.term(_INSTRUMENTS, exogenous, 1.0, np.minimum(2 * hints, joint_hints)))
    tuned = tune(problem, terms, space.seed)
    warp = _choose_warp(problem, tuned) if layout.continuous[column] else None
    if warp:
        rival = replace(problem, target=warp(problem.target))
        idle = [
            term for term in tuned.idle if all(term.owners is not t.owners for t in tuned.terms)
        ]
        tuned = tune(rival, [*tuned.terms, *idle], space.seed, thorough=False)
    location = _refit(space, column, warp, space.for_all_rows(tuned.narrowed + tuned.idle, points))
    points[:, layout.index[column]] = location.index_and_errors(sample, points, flat)[:, 0]
    return _with_spread(space, column, points, location), tuned.converged


def _choose_warp(problem: Problem, tuned: Tuned) -> Warp | None:
    warp = normal_scores(problem.target, problem.weights)
    if warp is None:
        return None
    rival = replace(problem, target=warp(problem.target))
    residuals = (
        tuned.residuals(problem),
        Likelihood(rival, list(tuned.terms)).fit().residuals(rival),
    )
    return warp if warp_gain(warp, problem.target, problem.weights, *residuals) > 0 else None


def _flat(block: Block) -> Floats:
    return np.hstack([controls(block), block.z])


def _index_columns(
    layout: Layout, column: int, warp: Warp | None, terms: tuple[Term, ...], block: Block
) -> Floats:
    points = layout.points(block)
    flat = _flat(block)
    blocks = spans([flat.shape[1], *(term.bumps.rank for term in terms), 1])
    out = np.empty((len(block), blocks[-1].stop))
    out[:, blocks[0]], out[:, -1] = flat, warped(warp, points[:, column])
    for term, span in zip(terms, blocks[1:], strict=False):
        term(points, out[:, span])
    return out


def _refit(space: Workspace, column: int, warp: Warp | None, terms: tuple[Term, ...]) -> Location:
    """Amplitudes and coefficients from all rows, so that instruments faint in the sample count."""
    gram, effects = space.summer.products(
        partial(_index_columns, space.layout, column, warp, terms)
    )
    flat, z, *blocks = column_blocks(
        [space.control_width, len(space.layout.z), *(term.bumps.rank for term in terms)], 0
    )
    priors = [isotropic("controls", flat, FLAT), Prior(_INSTRUMENTS, z, np.eye(len(z)), 1.0)]
    priors += [
        Prior(term.name, columns, term.prior_factor(), term.amplitude)
        for term, columns in zip(terms, blocks, strict=True)
    ]
    gram, rows = gram * space.worth, space.effective_rows
    priors = retuned(priors, gram, rows)
    ridge = solve_ridge(whiten(gram, priors), rows)
    # A term that all the rows do not support would cost time in every later pass.
    supported = [ridge.log_bayes_factor(span) > 0 for span in whitened_spans(priors)[2:]]
    terms, priors = (
        tuple(compress(terms, supported)),
        priors[:2] + list(compress(priors[2:], supported)),
    )

    whitened = whiten(gram, priors)
    ridge = solve_ridge(whitened, rows)
    own = np.column_stack([ridge.coefficients, _error_directions(whitened[:-1, :-1], len(flat))])
    coefficients = assemble(priors, len(gram) - 1) @ own
    freedom = sum(
        ridge.degrees_of_freedom(span)
        for prior, span in zip(priors, whitened_spans(priors), strict=True)
        if prior.name == _INSTRUMENTS
    )
    return Location(
        warp,
        terms,
        coefficients[np.concatenate([prior.columns for prior in priors])],
        effects.combined(np.vstack([-coefficients, np.eye(1, own.shape[1])])),
        freedom,
    )


def _error_directions(gram: Floats, controls: int) -> Floats:
    """The largest principal components of the posterior, beyond the unshrunk first columns."""
    partial_out = np.linalg.solve(
        gram[:controls, :controls] + np.eye(controls), gram[:controls, controls:]
    )
    information, directions = np.linalg.eigh(
        gram[controls:, controls:] - gram[controls:, :controls] @ partial_out
    )
    count = int(np.clip(np.sum(information > _TELLING_INFORMATION), 1, _MOST_ERRORS))
    directions = directions[:, -count:] / np.sqrt(1 + information[-count:].clip(0))
    return np.vstack([-partial_out @ directions, directions])


def _with_spread(space: Workspace, column: int, points: Floats, location: Location) -> Location:
    layout = space.layout
    sizes = np.abs(warped(location.warp, points[:, column]) - points[:, layout.index[column]])
    mean = float(np.average(sizes, weights=space.weights)) * np.sqrt(np.pi / 2) + 1e-9
    if not layout.continuous[column]:
        return replace(location, mean_spread=mean)
    problem = Problem(
        points, np.ones((len(points), 1)), sizes / mean * np.sqrt(np.pi / 2), space.weights
    )
    terms = [
        space.term("spread", layout.index[[column]], 0.15),
        space.term("spread", np.concatenate([layout.o, layout.z]), 0.35),
    ]
    tuned = tune(
        problem, [replace(term, amplitude=0.1) for term in terms], space.seed, thorough=False
    )
    intercept = float(tuned.flat_coefficients[0])
    return replace(
        location,
        spread=KernelSum(tuned.terms, tuned.coefficients),
        spread_intercept=intercept,
        mean_spread=mean,
    )
