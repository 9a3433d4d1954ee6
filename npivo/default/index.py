"""Stage I's first step: tuning and fitting a treatment's index and spread."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from npivo.arrays import Floats, Mask
from npivo.constants import (
    FLAT,
    JOINT_HINT_STRETCH,
    MODEST_AMPLITUDE,
    MOST_ERRORS,
    NEGLIGIBLE_LEAN,
    RANK_OF_INDEX_COVARIATES,
    RANK_OF_INSTRUMENTS,
    RANK_OF_SPREAD_BY_ALL,
    RANK_OF_SPREAD_BY_INDEX,
    SHORTEST_IN_INSTRUMENTS,
    TELLING_INFORMATION,
    TUNING_SEED,
)
from npivo.default.location import CentredInteraction, IndexColumns, Location
from npivo.default.unit_effects import without_own_treatments
from npivo.default.warp import Warp, normal_scores, warp_gain
from npivo.gp.block_priors import Prior, assemble, isotropic, retuned, whiten, whitened_spans
from npivo.gp.evidence import solve_ridge
from npivo.gp.fitted import Fitted
from npivo.gp.likelihood import Likelihood, Tuned, TuningProblem
from npivo.gp.screening import linear_coefficients
from npivo.gp.terms import KernelTerm
from npivo.gp.tuning import tune
from npivo.instrumental.names import COVARIATES
from npivo.nuisance.confirmation import is_confirmed
from npivo.nuisance.jackknife import Jackknife, instruments_within_clusters, jackknife_of
from npivo.nuisance.layout import controls
from npivo.nuisance.means import beyond_kernels, curved_mean, find_hints, smooth_terms
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block
from npivo.rows.levels import LevelEffects

_INSTRUMENTS = "instruments"


def fit_location(space: Workspace, column: int) -> tuple[Location, bool]:
    """Also says whether tuning converged."""
    space = space.within("treatment", column)
    first = space.for_instruments
    columns, converged = _tune_columns(first, column)
    regression = _confirmed(first, _regress(first, columns))
    layout, covariate_terms = space.layout, regression.covariate_terms()
    pull = partial(_pull, regression.plain().coefficients[regression.z])
    columns = replace(regression.columns, lean=curved_mean(space.within("lean"), pull, layout.o))
    unexplained = partial(_unexplained, columns, regression.instruments_part())
    columns = replace(columns, surface=beyond_kernels(space, unexplained, covariate_terms))
    leaning = columns.lean(layout.points(space.sample)).var()
    needed = columns.surface or leaning > NEGLIGIBLE_LEAN * pull(space.sample).var()
    regression = _regress(first, columns) if needed else replace(regression, columns=columns)
    return _with_spread(first, _located(first, regression)), converged


def _pull(coefficients: Floats, block: Block) -> Floats:
    return (block.z @ coefficients / (np.linalg.norm(coefficients) + 1e-300))[:, None]


def _unexplained(columns: IndexColumns, instruments_part: Floats, block: Block) -> Floats:
    values = columns(block)
    lean = columns.spans(controls(block).shape[1])[1].start
    return np.column_stack([values[:, lean], values[:, :-1] @ instruments_part, values[:, -1]])


def _shortest(space: Workspace) -> Floats:
    layout = space.layout
    shortest = np.zeros(len(layout.owners))
    shortest[layout.z[layout.continuous[layout.z]]] = SHORTEST_IN_INSTRUMENTS
    return shortest


def _tune_columns(space: Workspace, column: int) -> tuple[IndexColumns, bool]:
    layout, sample = space.layout, space.sample
    points, flat = layout.points(sample), np.hstack([controls(sample), sample.z])
    problem = replace(space.problem(points, flat, points[:, column]), shortest=_shortest(space))
    slopes = linear_coefficients(flat, problem.target, space.weights)[space.control_width :]
    pull = sample.z @ slopes
    center, scale = np.average(pull, weights=space.weights), pull.std() + 1e-12
    search = partial(_tune_index, space, problem, pull - center, layout.continuous[column])
    tuned, warped = space.choices.of("index", search)
    warp = normal_scores(problem.target, problem.weights) if warped else None
    chosen = _separated(space, tuned, points)
    chosen += space.level_terms(_INSTRUMENTS, int(layout.index[column]))
    standardised = np.append(-center, slopes) / scale
    return IndexColumns(layout, column, warp, standardised, chosen), tuned.converged


def _tune_index(
    space: Workspace, problem: TuningProblem, pull: Floats, continuous: bool
) -> tuple[Tuned, bool]:
    """Also says whether the treatment is to be warped."""
    layout = space.layout
    exogenous = np.concatenate([layout.o, layout.z])
    hints, joint_hints = find_hints(space, problem, exogenous, pull[:, None])
    terms = smooth_terms(space, COVARIATES, layout.o, hints, RANK_OF_INDEX_COVARIATES)
    terms += smooth_terms(space, _INSTRUMENTS, layout.z, hints, RANK_OF_INSTRUMENTS)
    if len(layout.o):
        shared = np.minimum(JOINT_HINT_STRETCH * hints, joint_hints)
        terms.append(space.term(_INSTRUMENTS, exogenous, 1.0, shared))
    tuned = tune(problem, terms, TUNING_SEED)
    warp = _choose_warp(problem, tuned) if continuous else None
    if warp:
        rival = replace(problem, target=warp(problem.target))
        idle = [
            term for term in tuned.idle if all(term.owners is not t.owners for t in tuned.terms)
        ]
        tuned = tune(rival, [*tuned.terms, *idle], TUNING_SEED, thorough=False)
    return tuned, warp is not None


def _separated(space: Workspace, tuned: Tuned, points: Floats) -> tuple[KernelTerm, ...]:
    """The terms for all rows, with whatever is a function of the covariates alone named as such."""

    def in_o(term: KernelTerm) -> Mask:
        return np.isin(term.bumps.columns, space.layout.o)

    joint = [t for t in tuned.narrowed if t.name == _INSTRUMENTS and in_o(t).any()]
    means = (replace(term.restricted(in_o(term)), name=COVARIATES) for term in joint)
    others = (t for t in tuned.narrowed + tuned.idle if t.name == COVARIATES or not in_o(t).all())
    return tuple(
        CentredInteraction.of(term, in_o(term), points)
        if term.name == _INSTRUMENTS and in_o(term).any()
        else term
        for term in space.for_all_rows((*means, *others), points)
    )


def _choose_warp(problem: TuningProblem, tuned: Tuned) -> Warp | None:
    warp = normal_scores(problem.target, problem.weights)
    if warp is None:
        return None
    rival = replace(problem, target=warp(problem.target))
    residuals = (
        tuned.residuals(problem),
        Likelihood(rival, list(tuned.terms)).fit().residuals(rival),
    )
    return warp if warp_gain(warp, problem.target, problem.weights, *residuals) > 0 else None


@dataclass(frozen=True)
class _IndexRegression:
    """Of the treatment on its columns. The priors of the instruments come last, z's first."""

    columns: IndexColumns
    gram: Floats  # of the independent rows that the data are worth
    rows: float
    effects: LevelEffects
    priors: list[Prior]
    z: slice

    @property
    def coefficients(self) -> Floats:
        ridge = solve_ridge(whiten(self.gram, self.priors), self.rows)
        return self.factor @ ridge.coefficients

    @property
    def factor(self) -> Floats:
        return assemble(self.priors, len(self.gram) - 1)

    @property
    def given(self) -> list[Prior]:
        return [prior for prior in self.priors if prior.name != _INSTRUMENTS]

    def plain(self) -> _IndexRegression:
        """With the instruments as they are, and no kernel in them."""
        priors = self.priors[: len(self.given) + 1]
        return replace(self, priors=retuned(priors, self.gram, self.rows))

    def covariate_terms(self) -> tuple[KernelTerm, ...]:
        return tuple(term for term in self.columns.terms if term.name == COVARIATES)

    def instruments_part(self) -> Floats:
        coefficients = self.coefficients
        coefficients[np.concatenate([prior.columns for prior in self.given])] = 0
        return coefficients

    def jackknife(self, space: Workspace) -> Jackknife:
        given, whitened = whitened_spans(self.given)[-1].stop, whiten(self.gram, self.priors)
        weight = space.worth * space.copies
        found = jackknife_of(whitened, given, self.factor, self.effects, weight)
        if space.sample.cluster is None or instruments_within_clusters(space):
            return found
        return found.by_cluster(space.summer.rows, self.columns, space.worth)


def _regress(space: Workspace, columns: IndexColumns) -> _IndexRegression:
    """Amplitudes and coefficients from all rows, so that instruments faint in the sample count."""
    columns = replace(columns, terms=tuple(sorted(columns.terms, key=lambda term: term.name)))
    gram, effects = space.summer.products(columns)
    gram, rows = gram * space.worth, space.effective_rows
    flat, learnt, z, *blocks = (np.r_[span] for span in columns.spans(space.control_width))
    priors = [
        isotropic("controls", np.append(flat, learnt), FLAT),
        Prior(_INSTRUMENTS, z, np.eye(len(z)), 1.0),
    ]
    priors += [
        Prior(term.name, own, term.prior_factor(), term.amplitude)
        for term, own in zip(columns.terms, blocks, strict=True)
    ]
    priors = retuned(priors, gram, rows)
    ridge = solve_ridge(whiten(gram, priors), rows)
    # A term that all the rows do not support would cost time in every later pass.
    supported = [ridge.log_bayes_factor(span) > 0 for span in whitened_spans(priors)[2:]]
    columns = replace(columns, terms=tuple(compress(columns.terms, supported)))
    priors = priors[:2] + list(compress(priors[2:], supported))
    used = np.concatenate([*(prior.columns for prior in priors), [-1]])
    priors = [
        replace(prior, columns=np.r_[span])
        for prior, span in zip(priors, whitened_spans(priors), strict=True)
    ]
    priors.sort(key=lambda prior: prior.name == _INSTRUMENTS)
    z_span = slice(z[0], z[-1] + 1)
    return _IndexRegression(
        columns, gram[np.ix_(used, used)], rows, effects.selected(used), priors, z_span
    )


def _confirmed(space: Workspace, regression: _IndexRegression) -> _IndexRegression:
    """Without its kernels in continuous instruments, unless other rows bear them out."""
    layout, columns = space.layout, regression.columns
    continuous = layout.z[layout.continuous[layout.z]]
    linear = [not np.isin(term.bumps.columns, continuous).any() for term in columns.terms]
    if all(linear):
        return regression
    spans = compress(columns.spans(space.control_width)[3:], np.logical_not(linear))
    starts = {span.start for span in spans}
    others = [prior for prior in regression.priors if prior.columns[0] not in starts]
    if is_confirmed(space, columns, columns.pulls, regression.effects, regression.priors, others):
        return regression
    return _regress(space, replace(columns, terms=tuple(compress(columns.terms, linear))))


def _located(space: Workspace, regression: _IndexRegression) -> Location:
    whitened, plain = whiten(regression.gram, regression.priors), regression.plain()
    errors = _error_directions(whitened[:-1, :-1], len(regression.priors[0].columns))
    errors, index = regression.factor @ errors, regression.coefficients
    effects = without_own_treatments(
        space.summer, regression.effects, index, regression.instruments_part()
    )
    table = np.column_stack([effects, regression.effects.table[:, :-1] @ -errors])
    return Location(
        regression.columns,
        np.column_stack([index, errors]),
        replace(regression.effects, table=table),
        regression.jackknife(space),
        plain.coefficients[plain.z],
        plain.jackknife(space),
    )


def _error_directions(gram: Floats, controls: int) -> Floats:
    """The largest principal components of the posterior, beyond the unshrunk first columns."""
    partial_out = np.linalg.solve(
        gram[:controls, :controls] + np.eye(controls), gram[:controls, controls:]
    )
    information, directions = np.linalg.eigh(
        gram[controls:, controls:] - gram[controls:, :controls] @ partial_out
    )
    count = int(np.clip(np.sum(information > TELLING_INFORMATION), 1, MOST_ERRORS))
    directions = directions[:, -count:] / np.sqrt(1 + information[-count:].clip(0))
    return np.vstack([-partial_out @ directions, directions])


def _with_spread(space: Workspace, location: Location) -> Location:
    layout, sample, column = space.layout, space.sample, location.columns.column
    values, points = location.columns(sample), layout.points(sample)
    points[:, layout.index[column]] = location.index_and_errors(sample, values)[:, 0]
    sizes = np.abs(values[:, -1] - points[:, layout.index[column]]) * np.sqrt(np.pi / 2)
    mean = float(np.average(sizes, weights=space.weights)) + 1e-9
    if not layout.continuous[column]:
        return replace(location, mean_spread=mean)
    ones = np.ones((len(points), 1))
    problem = TuningProblem(points, ones, sizes / mean, space.weights, _shortest(space))
    terms = [
        space.term("spread", layout.index[[column]], RANK_OF_SPREAD_BY_INDEX),
        space.term("spread", np.concatenate([layout.o, layout.z]), RANK_OF_SPREAD_BY_ALL),
    ]
    terms = [replace(term, amplitude=MODEST_AMPLITUDE) for term in terms]
    search = partial(tune, problem, terms, TUNING_SEED, thorough=False)
    tuned = space.choices.tuned("spread", problem, search)
    return replace(
        location,
        spread=Fitted(tuned.terms, tuned.coefficients),
        spread_intercept=float(tuned.flat_coefficients[0]),
        mean_spread=mean,
    )
