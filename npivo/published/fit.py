"""The published estimator as a `Fit`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.constants import (
    CANDIDATES_PER_LANDMARK,
    PUBLISHED_RANK_FACTOR,
    PUBLISHED_RANK_POWER,
    PUBLISHED_RANKS,
    PUBLISHED_TUNING_ROWS,
)
from npivo.curve.stored import StoredCurve
from npivo.fit import Correction, DirectEffects, Grouping, Lengthscale
from npivo.instrumental.direct_effects import direct_effects
from npivo.kernels import Radial
from npivo.nuisance.choices import Choices, Record
from npivo.published.design import Candidates
from npivo.published.exact import check_memory, fit_exact
from npivo.published.reference.steps import Reference, fit_reference
from npivo.published.samples import Samples
from npivo.published.settings import Rank, Settings
from npivo.published.stages import PublishedStages
from npivo.published.tuning import ROLES, Kernels, choose_kernels
from npivo.published.units import Units
from npivo.rows.fold import Rows
from npivo.rows.progress import begin_stage
from npivo.schema import Schema


@dataclass(frozen=True)
class PublishedFit:
    """A fitted `Kernel2SLS`. Its averages are taken over the rows that have a treatment."""

    published: StoredCurve
    reference: Reference
    settings: Settings
    lengthscales: tuple[Lengthscale, ...]
    notes: tuple[str, ...]
    weak_instruments: tuple[str, ...]
    choices: Record

    @cached_property
    def curve(self) -> StoredCurve:
        """The published f, beside the columns of which `covariance` speaks."""
        unknown = np.zeros((len(self.averaged_curve.coefficients),) * 2)
        return self.published.judged_by(self.averaged_curve, unknown)[0]

    @property
    def averaged_curve(self) -> StoredCurve:
        return self.reference.curve

    def covariance(self, rows: Rows) -> Floats:
        """The reference's covariance, plus the square of this fit's distance from the reference."""
        return self.published.judged_by(self.averaged_curve, self.reference.covariance(rows))[1]

    def correction(self, rows: Rows, gradients: Floats, grouping: Grouping) -> Correction:
        return self.reference.correction(rows, gradients, grouping)

    def direct_effects(self) -> DirectEffects:
        return direct_effects(self.reference.errors)

    def weighted_response(self, rows: Rows, grouping: Grouping) -> Correction:
        return self.reference.weighted_response(rows, grouping)

    def keywords(self, schema: Schema) -> dict[str, Any]:
        """The settings as `Kernel2SLS.fit` takes them, less the kernels that have no input."""
        idle = [name for name, role in ROLES.items() if not getattr(schema, role)]
        return {name: value for name, value in vars(self.settings).items() if name not in idle}


def fit_published(
    schema: Schema,
    first: Rows,
    second: Rows | None,
    *,
    kernels: Kernels,
    xi: float | None = None,
    lam: float | None = None,
    rescale: bool = True,
    rank: Rank = "auto",
    seed: int = 0,
    like: PublishedFit | None = None,
) -> PublishedFit:
    """Fit on halves of `first`, or with stage II on `second`.

    `kernels` holds the given ones. `like` has the same columns, and lends the others.
    """
    count, choices = first.count, Choices(like.choices if like else {})
    if like:
        kernels = {name: getattr(like.settings, name) for name in ROLES} | kernels
    if rank == "exact":
        check_memory(*((count, second.count) if second else (count // 2, count - count // 2)))
    units = Units.of(schema, rescale)
    landmarks = rank if isinstance(rank, int) else _automatic_rank(count)
    with single_threaded_blas():
        begin_stage("tuning", 0.05)
        samples = Samples.split(schema, first, second, seed)
        thin = samples.thinned(
            max(PUBLISHED_TUNING_ROWS, CANDIDATES_PER_LANDMARK * landmarks), seed
        )
        pool = Candidates(units, thin.treated.block, seed)
        kernels, notes = choose_kernels(kernels, xi, thin, pool, landmarks)
        begin_stage("both stages", 0.3)
        stages = PublishedStages(pool.design(kernels, landmarks), samples, xi)
        lam = stages.evidence().penalty / stages.n if lam is None else lam
        settings = Settings(**kernels, xi=stages.xi, lam=lam, rescale=rescale, rank=rank, seed=seed)
        if rank == "exact":
            expansion = fit_exact(settings, units, samples.first, samples.second)
        else:
            expansion = stages.solve(lam)
        reference, weak = fit_reference(schema, first, second, settings, units, choices)
    curve, lengthscales = (
        expansion.curve(schema, settings, units),
        _lengthscales(schema, units, kernels),
    )
    return PublishedFit(curve, reference, settings, lengthscales, notes + weak, weak, choices.made)


def _automatic_rank(count: int) -> int:
    grown = PUBLISHED_RANK_FACTOR * count**PUBLISHED_RANK_POWER
    return int(np.clip(grown, *PUBLISHED_RANKS))


def _lengthscales(schema: Schema, units: Units, kernels: Kernels) -> tuple[Lengthscale, ...]:
    found = []
    for name in ("kernel_x", "kernel_o"):
        kernel, role = kernels[name], ROLES[name]
        if isinstance(kernel, Radial):
            encoded = np.asarray(kernel.lengthscale) / np.abs(getattr(units, role).scale)
            found += [
                Lengthscale("stage II", variable.name, float(encoded[variable.columns].min()))
                for variable in getattr(schema, role)
            ]
    return tuple(found)
