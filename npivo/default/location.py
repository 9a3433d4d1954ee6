"""Where a treatment lies, and how widely, given Z and O: what stage I's first step gives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Mask
from npivo.constants import NARROWEST_SPREAD
from npivo.default.warp import Warp
from npivo.gp.algebra import spans
from npivo.gp.fitted import NOTHING, Fitted
from npivo.gp.terms import KernelTerm
from npivo.nuisance.jackknife import Jackknife
from npivo.nuisance.layout import Layout, controls
from npivo.rows.block import Block
from npivo.rows.levels import LevelEffects


@dataclass(frozen=True, kw_only=True)
class CentredInteraction(KernelTerm):
    """A kernel in covariates and instruments, less its mean over the instruments.

    That mean is a function of the covariates, which the jackknife must not take for an instrument.
    """

    in_covariates: Mask
    means: Floats

    @classmethod
    def of(cls, term: KernelTerm, in_covariates: Mask, points: Floats) -> CentredInteraction:
        means = term.bumps.restricted(~in_covariates)(points).mean(axis=0)
        return cls(**vars(term), in_covariates=in_covariates, means=means)

    def __call__(self, points: Floats, out: Floats | None = None) -> Floats:
        along_o, along_z = (
            self.bumps.restricted(each)(points)
            for each in (self.in_covariates, ~self.in_covariates)
        )
        return np.asarray(np.multiply(along_o, along_z - self.means, out=out))


@dataclass(frozen=True)
class IndexColumns:
    """What one treatment column is regressed on, and last the treatment."""

    layout: Layout
    column: int
    warp: Warp | None  # if there is one, X stands for the warped treatment
    pull: Floats  # on a constant and z: a first linear fit, which some terms multiply
    terms: tuple[KernelTerm, ...]
    lean: Fitted = NOTHING  # the pull's mean given the covariates, less its linear part
    surface: Fitted = NOTHING  # what the terms in the covariates miss of the treatment

    def spans(self, control_width: int) -> list[slice]:
        """Of the controls, the lean and the surface, z, and each term."""
        ranks = (term.bumps.rank for term in self.terms)
        return spans([control_width, 2, len(self.layout.z), *ranks])

    def pulls(self, block: Block) -> Floats:
        return np.asarray(self.pull[0] + block.z @ self.pull[1:])

    def points(self, block: Block, points: Floats | None = None) -> Floats:
        """The layout's `points`, with the pull put in the index's place."""
        points = self.layout.points(block) if points is None else points
        points[:, self.layout.index[self.column]] = self.pulls(block)
        return points

    def __call__(self, block: Block, points: Floats | None = None) -> Floats:
        points, flat = self.points(block, points), controls(block)
        own, learnt, z, *kernels = self.spans(flat.shape[1])
        out = np.empty((len(block), (kernels or [z])[-1].stop + 1))
        out[:, own], out[:, z] = flat, block.z
        out[:, learnt] = np.column_stack([self.lean(points), self.surface(points)])
        for term, span in zip(self.terms, kernels, strict=True):
            term(points, out[:, span])
        out[:, -1] = warped(self.warp, points[:, self.column])
        return out


@dataclass(frozen=True)
class Location:
    """E[X | Z, O] for one treatment column, and the typical size of x's deviation from it."""

    columns: IndexColumns
    # On the columns: the index, then the main directions of its error, each as large as its
    # standard deviation over that of x's deviation.
    coefficients: Floats
    effects: LevelEffects
    jackknife: Jackknife
    plain: Floats  # on z: the first stage that takes the instruments as they are
    plain_jackknife: Jackknife
    spread: Fitted = NOTHING  # relative to `mean_spread`
    spread_intercept: float = 1.0
    mean_spread: float = 1.0

    @property
    def warp(self) -> Warp | None:
        return self.columns.warp

    def index_and_errors(self, block: Block, values: Floats, errors: bool = False) -> Floats:
        """From the block's `columns`: the index as a column, then any error directions."""
        found = values[:, :-1] @ (self.coefficients if errors else self.coefficients[:, :1].copy())
        if len(self.effects.starts):
            found += self.effects(block)[:, : found.shape[1]]
        return found

    def scale(self, points: Floats) -> Floats:
        relative = np.maximum(self.spread_intercept + self.spread(points), NARROWEST_SPREAD)
        return self.mean_spread * relative


def locate(
    layout: Layout, locations: tuple[Location, ...], block: Block, with_errors: bool = False
) -> tuple[Floats, Floats, list[Floats]]:
    """The points with stage I's columns filled in, and each treatment's spread and index errors."""
    points = layout.points(block)
    found = [
        each.index_and_errors(block, each.columns(block, points), with_errors) for each in locations
    ]
    indices = np.column_stack([each[:, 0] for each in found])
    return *placed(layout, locations, points, indices), [each[:, 1:] for each in found]


def placed(
    layout: Layout, locations: tuple[Location, ...], points: Floats, indices: Floats
) -> tuple[Floats, Floats]:
    """A copy of the layout's points at these indices, and the spreads there."""
    points = points.copy()
    points[:, layout.index] = indices
    scales = np.column_stack([location.scale(points) for location in locations])
    treatments = [warped(location.warp, points[:, x]) for x, location in enumerate(locations)]
    set_deviations(layout, points, np.column_stack(treatments) - indices, scales)
    return points, scales


def warped(warp: Warp | None, column: Floats) -> Floats:
    return warp(column) if warp else column


def set_deviations(layout: Layout, points: Floats, deviations: Floats, scales: Floats) -> None:
    points[:, layout.deviation] = deviations
    points[:, layout.standardised] = deviations / scales
