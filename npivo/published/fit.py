"""The published estimator as a `Fit`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.data.progress import begin_stage
from npivo.data.rows import Block, Rows
from npivo.data.schema import Schema
from npivo.fit import Grouping, Lengthscale
from npivo.kernels import Radial
from npivo.published.curve import Expansion, PublishedCurve
from npivo.published.design import Candidates
from npivo.published.exact import check_memory, fit_exact
from npivo.published.reference import Influence, Reference, fit_reference
from npivo.published.roughness import reference_design
from npivo.published.samples import Samples
from npivo.published.settings import Rank, Settings
from npivo.published.stages import PublishedStages
from npivo.published.strength import weak_instrument_notes
from npivo.published.tuning import ROLES, Kernels, choose_kernels
from npivo.published.units import Units

_SAMPLED_ROWS = 4000
_CANDIDATES_PER_LANDMARK = 4


@dataclass(frozen=True)
class ReferenceCorrection:
    """Moves averages of the published fit to those of the reference, with their influence."""

    influence: Influence
    count: int
    shift: Floats
    covariance: Floats
    freedom: float

    def scores(self, block: Block) -> Floats:
        own = self.shift + self.count * self.influence.of_treated(block)
        return np.hstack([own, 0 * own])


@dataclass(frozen=True)
class PublishedFit:
    """A fitted `Kernel2SLS`. Its averages are taken over the rows that have a treatment."""

    curve: PublishedCurve
    samples: Samples
    settings: Settings
    lengthscales: tuple[Lengthscale, ...]
    notes: tuple[str, ...]
    weak_instruments: tuple[str, ...]  # those of the notes that are about weak instruments

    @cached_property
    def reference(self) -> Reference:
        """Made on first use: it costs several times the fit, and predictions do not need it."""
        with single_threaded_blas():
            return fit_reference(self.curve.design, self.samples)

    def covariance(self, rows: Rows) -> Floats:
        """The reference's covariance, plus the square of this fit's distance from the reference."""
        return np.pad(self.reference.covariance, (0, 1)) + np.outer(self._gap, self._gap)

    def correction(self, rows: Rows, gradients: Floats, grouping: Grouping) -> ReferenceCorrection:
        gradients = gradients.reshape(-1, gradients.shape[-1])
        reference, shared = self.reference, gradients[:, :-1]
        shift = gradients @ self._gap - shared @ reference.total_influence
        covariance = shared @ reference.beyond_scores @ shared.T
        influence = reference.influence.combined(shared)
        return ReferenceCorrection(
            influence,
            self.samples.treated.count,
            shift,
            np.pad(covariance, (0, len(shift))),
            reference.degrees_of_freedom,
        )

    def keywords(self, schema: Schema) -> dict[str, Any]:
        """The settings as `Kernel2SLS.fit` takes them, less the kernels that have no input."""
        idle = [name for name, role in ROLES.items() if not getattr(schema, role)]
        return {name: value for name, value in vars(self.settings).items() if name not in idle}

    @property
    def _gap(self) -> Floats:
        return np.append(self.reference.coefficients, 0.0) - self.curve.coefficients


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
) -> PublishedFit:
    """Fit on halves of `first`, or with stage II on `second`. `kernels` holds the given ones."""
    count = first.count
    if rank == "exact":
        check_memory(*((count, second.count) if second else (count // 2, count - count // 2)))
    units = Units.of(schema, rescale)
    landmarks = rank if isinstance(rank, int) else _automatic_rank(count)
    with single_threaded_blas():
        begin_stage("tuning", 0.05)
        samples = Samples.split(first, second, seed)
        thin = samples.thinned(max(_SAMPLED_ROWS, _CANDIDATES_PER_LANDMARK * landmarks), seed)
        pool = Candidates(units, thin.treated_block, seed)
        kernels, notes = choose_kernels(kernels, xi, thin, pool, landmarks)
        design = pool.design(kernels, landmarks)
        begin_stage("both stages", 0.6, 1.0)
        stages = PublishedStages(design, samples, xi)
        lam = stages.evidence().penalty / stages.n if lam is None else lam
        settings = Settings(**kernels, xi=stages.xi, lam=lam, rescale=rescale, rank=rank, seed=seed)
        if rank == "exact":
            expansion, slopes = fit_exact(settings, units, *samples.stage_blocks())
        else:
            basis = design.second
            weights, slopes = np.split(stages.solve(lam), [basis.rank])
            points = basis.landmarks, basis.covariate_landmarks
            expansion = Expansion(
                settings.kernel_x, settings.kernel_o, *points, basis.whitening @ weights
            )
        wider = reference_design(design, thin, pool, landmarks)
        weak: tuple[str, ...] = ()
        if second:
            weak = weak_instrument_notes(schema, wider, samples, stages.stage_one)
            notes += weak
    curve = PublishedCurve.of(wider, expansion, slopes, thin.treated_block.take(slice(1)))
    return PublishedFit(
        curve, samples, settings, _lengthscales(schema, units, kernels), notes, weak
    )


def _automatic_rank(count: int) -> int:
    """Pivoting stops sooner wherever fewer landmarks reproduce the kernel."""
    return int(np.clip(20 * count**0.25, 150, 400))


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
