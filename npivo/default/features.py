"""The columns of f. Those that involve the treatment are linear in a few factors of x alone.

Stage I predicts only those factors, and the same formula then gives the instrumented columns.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo._compiled.gram import gaussian_gram
from npivo.arrays import Floats, Integers
from npivo.constants import (
    FACTOR_TOLERANCE,
    MOST_FACTORS,
    SPLINES,
    SPLINES_GROWTH,
    SPLINES_SCALE,
    TUNING_SEED,
)
from npivo.default.trend import Trend
from npivo.gp.algebra import spans
from npivo.gp.block_priors import column_blocks
from npivo.gp.fitted import Fitted
from npivo.gp.screening import linear_coefficients
from npivo.gp.splines import Splines, fit_splines
from npivo.gp.terms import Bumps, KernelTerm, landmark_luck
from npivo.instrumental import names
from npivo.nuisance.layout import Layout, controls
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block


@dataclass(frozen=True)
class Modes:
    """A kernel's principal components in the sample, largest first."""

    bumps: Bumps
    rotation: Floats
    lines: Floats  # what is taken out of them: on a constant, then on the kernel's first columns

    @property
    def rank(self) -> int:
        return self.rotation.shape[1]

    def __call__(self, points: Floats) -> Floats:
        linear = points[:, self.bumps.columns[: len(self.lines) - 1]] @ self.lines[1:]
        values = self.bumps(points) @ self.rotation
        values -= linear + self.lines[0]
        return values


def principal_modes(bumps: Bumps, points: Floats, curved_only: bool = False) -> Modes:
    """The modes less their mean and, if `curved_only`, less their linear part."""
    whitener = bumps.whitener()
    whitened = bumps(points) @ whitener
    flat = np.column_stack([np.ones(len(points)), points[:, bumps.columns if curved_only else []]])
    lines = linear_coefficients(flat, whitened, np.ones(len(points)))
    whitened -= flat @ lines
    rotation = np.linalg.eigh(whitened.T @ whitened)[1][:, ::-1]
    return Modes(bumps, whitener @ rotation, lines @ rotation)


@dataclass(frozen=True)
class ProductBlock:
    """A term in x and o, as (factors[:, start:stop] @ loadings) times its centred kernel in o."""

    term: KernelTerm
    covariate_bumps: Bumps
    covariate_means: Floats
    start: int
    loadings: Floats

    def treatment_part(self, factors: Floats) -> Floats:
        if self.term.multiplier is not None:
            return factors[:, self.start, None]
        return factors[:, self.start : self.start + len(self.loadings)] @ self.loadings


@dataclass(frozen=True)
class Features:
    """The exogenous columns (controls, trends, kernels in o), then the endogenous ones."""

    layout: Layout
    control_width: int
    trends: tuple[Trend, ...]
    learnt: tuple[Fitted, ...]  # each trend's lean and baseline, then other functions of o
    dose_splines: dict[int, Splines]  # by the column of each continuous dose
    covariate_terms: tuple[KernelTerm, ...]
    splines: tuple[Splines, ...]  # one for each of layout.curved
    joint: tuple[Modes, ...]  # the kernel over several treatments, if there are several
    interacting: tuple[Modes, ...]  # the kernel in x that multiplies one in o, if there is one
    products: tuple[ProductBlock, ...]

    @property
    def exogenous_widths(self) -> list[int]:
        ranks = [term.bumps.rank for term in self.covariate_terms]
        return [
            self.control_width,
            len(self.learnt),
            sum(trend.splines.rank for trend in self.trends),
            *(splines.rank for splines in self.dose_splines.values()),
            *ranks,
        ]

    @property
    def main_widths(self) -> list[int]:
        """Of the blocks of factors that are columns of f as they stand."""
        return [len(self.layout.x), *(w.rank for w in self.splines), *(m.rank for m in self.joint)]

    @property
    def endogenous_widths(self) -> list[int]:
        return self.main_widths + [product.term.bumps.rank for product in self.products]

    @property
    def bends(self) -> tuple[Integers, ...]:
        """For each treatment column, the places of its splines among f's columns."""
        blocks = column_blocks(self.main_widths, sum(self.exogenous_widths))[1:]
        curved = dict(zip(self.layout.curved, blocks, strict=False))
        return tuple(curved.get(x, self.layout.x[:0]) for x in self.layout.x)

    @property
    def spline_blocks(self) -> dict[int, Splines]:
        """The splines in treatments and doses, by their first column."""
        blocks = (
            *spans(self.exogenous_widths)[3:],
            *spans(self.main_widths, sum(self.exogenous_widths))[1:],
        )
        bases = *self.dose_splines.values(), *[None] * len(self.covariate_terms), *self.splines
        return {
            at.start: each for at, each in zip(blocks, bases, strict=False) if each and each.rank
        }

    def factors(self, points: Floats) -> Floats:
        splines = (w(points[:, a]) for a, w in zip(self.layout.curved, self.splines, strict=True))
        modes = (basis(points) for basis in (*self.joint, *self.interacting))
        return np.hstack([points[:, self.layout.x], *splines, *modes])

    def curved_parts(self, columns: Floats) -> list[Floats]:
        """Each trend's lean and baseline, among f's columns."""
        return [columns[:, span] for span in spans([2] * len(self.trends), self.control_width)]

    def fill_exogenous(self, block: Block, points: Floats, out: Floats) -> None:
        flat, trends, along, *kernels = spans(self.exogenous_widths)
        out[:, flat] = controls(block)
        for at, trend in enumerate(self.learnt, trends.start):
            out[:, at] = trend(points)
        curved = zip(self.trends, self.curved_parts(out), strict=True)
        out[:, along] = np.hstack([t.splines(t.position(block, each)) for t, each in curved])
        for column, splines in self.dose_splines.items():
            out[:, kernels.pop(0)] = splines(points[:, column])
        for term, span in zip(self.covariate_terms, kernels, strict=True):
            term(points, out[:, span])

    def __call__(self, block: Block) -> Floats:
        points, split = self.layout.points(block), sum(self.exogenous_widths)
        out = np.empty((len(block), split + sum(self.endogenous_widths)))
        self.fill_exogenous(block, points, out)
        self.fill_endogenous(points, (self.factors(points), out[:, split:]))
        return out

    def fill_endogenous(self, points: Floats, *pairs: tuple[Floats, Floats]) -> None:
        """For each (factors, out), write the columns that those factors give."""
        main, *blocks = spans(
            [sum(self.main_widths), *self.endogenous_widths[len(self.main_widths) :]]
        )
        for factors, out in pairs:
            out[:, main] = factors[:, main]
        for product, span in zip(self.products, blocks, strict=True):
            kernel = product.covariate_bumps(points)
            kernel -= product.covariate_means
            for factors, out in pairs:
                np.multiply(product.treatment_part(factors), kernel, out=out[:, span])


def build_features(
    space: Workspace,
    points: Floats,
    trends: tuple[Trend, ...],
    learnt: tuple[Fitted, ...],
    terms: tuple[KernelTerm, ...],
) -> Features:
    """Features for the pilot's terms; its kernels in one treatment give way to splines."""
    layout = space.layout
    scale = np.clip(space.rank_scale, *SPLINES_SCALE)
    count = round(scale * SPLINES * space.effective_rows**SPLINES_GROWTH)

    def splines_along(column: int) -> Splines:
        return fit_splines(points[:, column], space.weights, count)

    splines = tuple(map(splines_along, layout.curved))
    doses = layout.doses[layout.continuous[layout.doses]].tolist()
    joint = tuple(principal_modes(t.bumps, points, True) for t in terms if t.name == names.JOINT)
    start = len(layout.x) + sum(w.rank for w in splines) + sum(m.rank for m in joint)
    products = [
        ProductBlock(
            term, term.bumps, term.bumps(points).mean(axis=0), term.multiplier, np.empty((0, 0))
        )
        for term in terms
        if term.name == names.SLOPE and term.multiplier is not None
    ]
    interacting = []
    for term in (term for term in terms if term.name == names.INTERACTION):
        along_x = term.bumps.restricted(np.isin(term.bumps.columns, layout.x))
        tolerance = FACTOR_TOLERANCE / (term.amplitude * space.resolving_rows)
        luck = landmark_luck(len(points), TUNING_SEED)
        modes = principal_modes(
            along_x.relocated(points, MOST_FACTORS, tolerance, luck), points, True
        )
        loadings = modes.rotation.T @ gaussian_gram(
            modes.bumps.scaled_landmarks, along_x.scaled_landmarks
        )
        interacting.append(modes)
        along_o = term.bumps.restricted(np.isin(term.bumps.columns, layout.o))
        products.append(ProductBlock(term, along_o, along_o(points).mean(axis=0), start, loadings))
    return Features(
        layout,
        space.control_width,
        trends,
        learnt,
        {column: splines_along(column) for column in doses},
        tuple(term for term in terms if term.name == names.COVARIATES),
        splines,
        joint,
        tuple(interacting),
        tuple(products),
    )
