"""How much of a wave survives T, the conditional mean given the instruments and covariates.

Each wave is projected on many functions of (Z, O). The projection's squared norm is too large by
the noise that it has fitted, which is measured under the rows' dependence and taken off.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import single_threaded_blas
from npivo.constants import (
    CLEAR_WAVE,
    CYCLES,
    KNOTS_PER_CYCLE,
    MOST_FITTED_SHARE,
    ROOT_ROWS_PER_CYCLE,
    SAMPLE_ROWS,
    SMALL_LEVEL,
    TRACE_PROBES,
    WEAK_F,
    WIDEST_SPAN,
)
from npivo.default.location import locate
from npivo.default.tuned_fit import TunedFit
from npivo.diagnostics.scores import measure_apart
from npivo.errors import NpivoError
from npivo.gp.algebra import spans
from npivo.gp.evidence import left_over
from npivo.gp.splines import Splines, fit_splines
from npivo.nuisance.layout import controls
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.levels import LevelEffects
from npivo.rows.sums import Summer
from npivo.rows.worth import inflation
from npivo.schema import Schema, Variable

_REDUNDANT = 1e-7


@dataclass(frozen=True)
class Spectrum:
    """The squared norm that is kept of unit waves with 1, 2, ... cycles over `span`."""

    span: float  # in encoded units
    squares: Floats  # unbiased, so they may be negative
    errors: Floats

    @property
    def clear(self) -> Mask:
        return self.squares > CLEAR_WAVE * self.errors


@dataclass(frozen=True)
class Spectra:
    treatment: Spectrum
    beyond_covariates: Spectrum  # the part of `treatment` that the covariates alone do not keep
    covariate: Spectrum | None
    resolved: int  # the most cycles up to which every wave's first stage is strong


@dataclass(frozen=True)
class PowerLaw:
    """norm = scale * cycles ** -exponent, over the first `used` waves."""

    exponent: float = math.nan
    error: float = math.nan
    scale: float = math.nan
    used: int = 0
    misfit: float = math.nan  # chi-squared a degree of freedom


def fit_power_law(spectrum: Spectrum) -> PowerLaw:
    """Weighted least squares in logarithms, up to the first wave that is lost in noise."""
    used = _leading(spectrum.clear)
    if used < 2:
        return PowerLaw(used=used)
    squares = spectrum.squares[:used]
    errors = np.maximum(spectrum.errors[:used] / (2 * squares), 1e-3)
    design = np.vander(-np.log(np.arange(1, used + 1)), 2) / errors[:, None]
    target = np.log(squares) / (2 * errors)
    covariance = np.linalg.inv(design.T @ design)
    exponent, level = coefficients = covariance @ design.T @ target
    misfit = float(np.sum((target - design @ coefficients) ** 2)) / max(used - 2, 1)
    error = math.sqrt(covariance[0, 0] * max(misfit, 1.0))
    return PowerLaw(float(exponent), error, math.exp(level), used, misfit)


def _leading(holds: Mask) -> int:
    return int(np.cumprod(holds).sum())


@dataclass(frozen=True)
class _WaveColumns:
    """Functions of O, then other functions of (Z, O), then the waves' cosines and sines."""

    fit: TunedFit
    treatment: int  # among the points' columns, as is `covariate`
    covariate: int | None
    level_effects: bool  # whether the index keeps those of absorbed factors
    typical_instruments: Floats
    splines: tuple[Splines, ...] = ()
    frequencies: tuple[Floats, ...] = ()  # angular, for the treatment and any covariate

    @property
    def varied(self) -> list[int]:
        return [self.treatment] + ([] if self.covariate is None else [self.covariate])

    def stage_one(self, block: Block) -> tuple[Floats, Floats]:
        """The points with their indices, and the main functions of (Z, O) that stage I found."""
        design, layout = self.fit.design, self.fit.design.features.layout
        points, scales, errors = locate(layout, design.locations, block)
        if not self.level_effects:
            for column, location in zip(layout.index, design.locations, strict=True):
                points[:, column] -= location.effects(block)[:, 0]
        joint = design.embedding.joint(design.embedding.summaries(points, scales))
        return points, np.hstack([points[:, layout.index], errors[self.treatment], joint])

    def inputs(self, block: Block) -> tuple[Floats, Floats, Floats, Floats]:
        """What the waves run along, what splines run along, and other functions of O and of both.

        The splines' first inputs are functions of O: the treatment's trend, and any covariate.
        """
        layout = self.fit.design.features.layout
        trend, (points, found) = (
            self.fit.design.features.trends[self.treatment],
            self.stage_one(block),
        )
        of_o = controls(block)
        given_o = (
            of_o @ trend.linear + np.c_[trend.lean(points), trend.baseline(points)] @ trend.loadings
        )
        if len(layout.o):
            # What stage I knows of the covariates must not be credited to the instruments.
            still = replace(block, z=np.broadcast_to(self.typical_instruments, block.z.shape))
            of_o = np.hstack([of_o, given_o[:, None], self.stage_one(still)[1]])
        # The index need not tell the instruments' values apart, as where the treatment is an angle.
        free = [layout.index[self.treatment], *layout.z[layout.continuous[layout.z]]]
        bent = np.column_stack([given_o, points[:, self.varied[1:] + free]])
        return points[:, self.varied], bent, of_o, np.hstack([block.z, found])

    def parts(self, block: Block) -> tuple[Floats, Floats, Floats]:
        varied, bent, of_o, of_both = self.inputs(block)
        curves = [basis(column) for basis, column in zip(self.splines, bent.T, strict=True)]
        split = len(self.varied)
        angles = np.hstack(list(map(np.outer, varied.T, self.frequencies)))
        return (
            np.hstack([of_o, *curves[:split]]),
            np.hstack([of_both, *curves[split:]]),
            np.hstack([np.cos(angles), np.sin(angles)]),
        )

    def __call__(self, block: Block) -> Floats:
        return np.hstack(self.parts(block))


def measure_smoothing(
    schema: Schema,
    rows: Rows,
    fit: TunedFit,
    values: int,
    treatment: Variable,
    covariate: Variable | None,
) -> Spectra:
    """`values` counts the instruments' distinct rows. Both variables are continuous.

    Norms are taken within the levels of absorbed factors.
    """
    summer = Summer(schema, rows)
    sample = rows.sample(SAMPLE_ROWS)
    within = max(rows.count - summer.levels, 1)
    independent = min(
        within * fit.system.effective_rows / rows.count, _independent_instruments(summer)
    )
    with single_threaded_blas():
        columns, extents = _plan(summer, sample, fit, independent, treatment, covariate)
        gram, effects = summer.products(columns)
        gram = gram / rows.count
        blocks = spans([part.shape[1] for part in columns.parts(sample.take(slice(1)))])
        of_o, of_both = _orthonormal(gram, blocks[0], blocks[1])
        ranks = [round(np.sum(each * (gram @ each))) for each in (of_o, of_both)]
        fitted = sum(ranks)
        if fitted > within / 2 or ranks[1] > MOST_FITTED_SHARE * independent:
            raise NpivoError(
                f"smoothing() fits {fitted} functions of the instruments and covariates, and these "
                f"data, worth about {independent:,.0f} independent rows, are too few for that."
            )
        waves = np.r_[blocks[2]]
        count, total = len(columns.frequencies[0]), len(waves) // 2
        in_x = np.r_[:count, total : total + count]
        projections = (
            _Projection.of(gram, waves, of_o[:, :0], np.hstack([of_o[:, 1:], of_both])),
            _Projection.of(gram, waves[in_x], of_o, of_both),
        )
        measured = measure_apart(rows, partial(_scores, columns, effects, projections))
    # Fitting shrinks the residuals, the more so where few clusters carry the information.
    shrinkage = left_over(1, fitted / independent) * within / rows.count
    covariances = np.array([each.covariance for each in measured]) / (rows.count**2 * shrinkage)
    squares, errors = projections[0].corrected(covariances[:total])
    beyond = Spectrum(extents[0], *projections[1].corrected(covariances[total:]))
    strong = _leading(
        beyond.clear & (within * fit.system.effective_rows / rows.count * beyond.squares > WEAK_F)
    )
    return Spectra(
        Spectrum(extents[0], squares[:count], errors[:count]),
        beyond,
        Spectrum(extents[1], squares[count:], errors[count:]) if covariate else None,
        # Each frequency has two phases, and each value of the instruments gives one equation.
        min(strong, (values - 1) // 2),
    )


def _independent_instruments(summer: Summer) -> float:
    """How many independent draws the instruments are worth: one a cluster, if set by cluster."""
    rows = summer.rows
    if rows.dependence.cov_type not in ("cluster", "HAC"):
        return rows.count
    gram, effects = summer.products(_instruments)
    variances = np.diagonal(gram)[1:] / rows.count - (gram[0, 1:] / rows.count) ** 2
    ratios = inflation(rows, partial(_instruments_within, effects, gram[0] / rows.count))[1:]
    return float(rows.count * variances.sum() / (variances @ ratios + 1e-9))


def _instruments(block: Block) -> Floats:
    return np.column_stack([np.ones(len(block)), block.z])


def _instruments_within(effects: LevelEffects, means: Floats, block: Block) -> Floats:
    return effects.remove(block, _instruments(block)) - means


def _plan(
    summer: Summer,
    sample: Block,
    fit: TunedFit,
    independent: float,
    treatment: Variable,
    covariate: Variable | None,
) -> tuple[_WaveColumns, list[float]]:
    """As many waves and knots as the rows support, and the span of one cycle in each variable."""
    layout = fit.design.features.layout
    variables = [treatment, covariate] if covariate else [treatment]
    large_levels = summer.rows.count >= SMALL_LEVEL * summer.levels
    where = layout.column_of(treatment), layout.column_of(covariate) if covariate else None
    columns = _WaveColumns(fit, *where, large_levels, np.average(sample.z, 0, sample.weights))
    varied, bent, *_ = columns.inputs(sample)
    cycles = int(np.clip(math.sqrt(independent) / ROOT_ROWS_PER_CYCLE, *CYCLES))
    extents, frequencies = [], []
    for variable, values in zip(variables, varied.T, strict=True):
        middle = float(np.ptp(np.quantile(values, [0.25, 0.75]))) or math.inf
        extents.append(min(variable.high - variable.low, WIDEST_SPAN * middle))
        # On few values a fast wave is a slow one in disguise.
        count = max(min(cycles, (variable.distinct - 1) // 2), 1)
        frequencies.append(2 * np.pi * np.arange(1, count + 1) / extents[-1])
    knots = np.full(bent.shape[1], KNOTS_PER_CYCLE * cycles)
    instruments = knots[len(variables) + 1 :]
    instruments //= max(len(instruments), 1)
    splines = tuple(
        fit_splines(column, sample.weights, count)
        for column, count in zip(bent.T, knots, strict=True)
    )
    return replace(columns, splines=splines, frequencies=tuple(frequencies)), extents


def _orthonormal(gram: Floats, *blocks: slice) -> list[Floats]:
    """For each block of columns, what it adds, whitened. The constant is first.

    Redundant columns stay, as a frame that acts like an orthonormal basis, since the choice of a
    basis would turn on rounding and the probes would follow it.
    """
    bases = [np.eye(len(gram), 1)]
    for span in blocks:
        earlier, own = np.hstack(bases), np.eye(len(gram))[:, span]
        own = own - earlier @ (earlier.T @ gram @ own)
        sizes, directions = np.linalg.eigh(own.T @ gram @ own)
        keep = sizes > _REDUNDANT
        bases.append(own @ (directions[:, keep] / np.sqrt(sizes[keep])) @ directions[:, keep].T)
    return [np.hstack(bases[:2]), *bases[2:]]


@dataclass(frozen=True)
class _Projection:
    """K waves on a basis. Its arrays have a row for each of K cosines, then for each of K sines."""

    places: Integers  # of the waves among the columns
    means: Floats
    scales: Floats  # which give each pair the norm 1
    # Weights on the columns before the waves: the waves' fits, what `known` explains of them if
    # there is any, and random sums of the basis for the cosines and then for the sines.
    weights: Floats
    shares: Floats  # (K,): the squared norms of the fits

    @classmethod
    def of(cls, gram: Floats, places: Integers, known: Floats, basis: Floats) -> _Projection:
        """`known` is orthogonal to `basis`, and what it explains is neither signal nor noise."""
        waves, means = np.eye(len(gram))[:, places], gram[0, places]
        waves[0] = -means
        sizes = _pair_sums(np.sum(waves * (gram @ waves), axis=0))
        scales = np.tile(sizes.clip(_REDUNDANT) ** -0.5, 2)
        products = gram @ waves * scales
        coefficients = basis.T @ products
        explained = [known @ (known.T @ products)] if known.size else []
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (basis.shape[1], 2 * TRACE_PROBES))
        weights = np.hstack([basis @ coefficients, *explained, basis @ signs])[: places[0]].T
        shares = _pair_sums((coefficients**2).sum(axis=0))
        return cls(places, means[:, None], scales[:, None], weights, shares)

    def fill_scores(self, values: Floats, out: Floats) -> None:
        """(K, 1 + probes, rows): a row's influence on a share, then each probe times its noise."""
        waves = (values.T[self.places] - self.means * values[:, 0]) * self.scales
        sums, probes = np.split(self.weights @ values.T[: self.places[0]], [-2 * TRACE_PROBES])
        fits = sums.reshape(-1, *waves.shape)
        fitted, left = fits[0], waves - fits.sum(axis=0)
        out[:, 0] = _pair_sums(fitted * (fitted + 2 * left))
        out[:, 0] -= self.shares[:, None] * _pair_sums(waves**2)
        pairs = (each.reshape(2, -1, len(values)) for each in (left, probes))
        np.einsum("aki,api->kpi", *pairs, out=out[:, 1:])

    def corrected(self, own: Floats) -> tuple[Floats, Floats]:
        """The shares less their bias, and their errors, from the covariance of each wave's scores.

        If V is the covariance of a wave's coefficients, the bias is tr V, and where there is no
        signal the variance is 2 tr V^2. The probes estimate both (Hutchinson 1989), at far less
        cost than V itself.
        """
        traces = np.diagonal(own, axis1=1, axis2=2)[:, 1:]
        between = (own[:, 1:, 1:] ** 2).sum(axis=(1, 2)) - (traces**2).sum(axis=1)
        floor = 2 * between.clip(0) / (TRACE_PROBES * (TRACE_PROBES - 1))
        # The influence's variance counts the fitted noise twice.
        variances = np.maximum(own[:, 0, 0] - floor, floor) + floor / TRACE_PROBES
        return self.shares - traces.mean(axis=1), np.sqrt(variances)


def _pair_sums(values: Floats) -> Floats:
    cosines, sines = np.split(values, 2)
    return np.asarray(cosines + sines)


def _scores(
    columns: _WaveColumns, effects: LevelEffects, projections: tuple[_Projection, ...], block: Block
) -> list[Floats]:
    values = effects.remove(block, columns(block))
    counts = [len(projection.shares) for projection in projections]
    scores = np.empty((sum(counts), 1 + TRACE_PROBES, len(block)))
    for projection, own in zip(projections, spans(counts), strict=True):
        projection.fill_scores(values, scores[own])
    return list(scores)
