"""What the reference's stage I regresses on.

Each function of the instruments is centred given the covariates before any function of those
multiplies it. So an error in f's part in the covariates biases nothing, unless the centring errs in
the same shape.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import (
    INSTRUMENT_RANK,
    PULL_LENGTHSCALE,
    PULL_RANK,
    SHORTEST_IN_INSTRUMENTS,
    STAGE_ONE_TOLERANCE,
)
from npivo.curve.nodes import Evaluation, Stack
from npivo.gp.algebra import spans
from npivo.gp.ridge_path import generalised_inverse
from npivo.kernels import Gaussian, Radial
from npivo.nuisance.workspace import Workspace
from npivo.published.basis import NystromBasis
from npivo.published.reference.features import ReferenceFeatures
from npivo.published.reference.modes import landmarks
from npivo.published.reference.pulls import Pull
from npivo.published.settings import Settings
from npivo.published.units import Units
from npivo.rows.block import Block
from npivo.rows.levels import LevelEffects, no_effects


@dataclass(frozen=True)
class Predictors:
    """In order: each basis, the pulls, and `features.known`."""

    features: ReferenceFeatures
    units: Units
    pulls: tuple[Pull, ...]
    bases: tuple[NystromBasis, ...]  # on (z, o), and on the pulls and the treatments' resting means
    centring: Floats  # from `features.centring` to the pulls and each basis's own factor
    effects: LevelEffects

    @property
    def shrunk_widths(self) -> list[int]:
        return [basis.rank for basis in self.bases]

    @property
    def pull_columns(self) -> slice:
        return spans([len(self.pulls)], sum(self.shrunk_widths))[0]

    def __call__(self, at: Evaluation, own_parts: Floats | float = 0.0) -> Floats:
        """`own_parts` are taken out of the pulls."""
        features = self.features
        pulls, arguments = _arguments(self.units, self.pulls, at, own_parts)
        centred = self.raw(pulls, arguments) - at.value(features.centring) @ self.centring
        widths = [len(self.pulls), *self.shrunk_widths]
        centred = self.effects.remove(at.block, centred)
        pulls, *factors = (centred[:, span] for span in spans(widths))
        kernels = (
            (factor * basis.covariate(o)) @ basis.whitening
            for basis, factor, (_, o) in zip(self.bases, factors, arguments, strict=False)
        )
        return np.hstack([*kernels, pulls, at.value(features.known)])

    def own_parts(self, at: Evaluation) -> Floats:
        return np.column_stack([pull.own_part(at) for pull in self.pulls])

    def with_factors(self, block: Block) -> Floats:
        at = Evaluation(block)
        return np.hstack([self(at), at.value(self.features.inputs.factors)])

    def raw(self, pulls: Floats, arguments: list[tuple[Floats, Floats]]) -> Floats:
        factors = (basis.own(a) for basis, (a, _) in zip(self.bases, arguments, strict=False))
        return np.hstack([pulls, *factors])


def build_predictors(
    space: Workspace,
    features: ReferenceFeatures,
    pulls: tuple[Pull, ...],
    settings: Settings,
    units: Units,
) -> Predictors:
    bases: tuple[NystromBasis, ...] = ()
    # A linear kernel is the user's model of stage I, and the pulls hold it.
    if isinstance(kernel := settings.kernel_z, Radial):
        own, index = _arguments(units, pulls, Evaluation(space.sample))[1]
        continuous = space.layout.continuous[space.layout.z]
        shortest = SHORTEST_IN_INSTRUMENTS * units.z.spread * continuous
        kernel = replace(kernel, lengthscale=tuple(np.maximum(kernel.lengthscale, shortest)))
        along = Gaussian(PULL_LENGTHSCALE * np.sqrt(len(pulls)))
        bases = (
            landmarks(kernel, settings.kernel_o1, *own, INSTRUMENT_RANK, STAGE_ONE_TOLERANCE),
            landmarks(along, along, *index, PULL_RANK, STAGE_ONE_TOLERANCE),
        )
    uncentred = Predictors(features, units, pulls, bases, np.empty(0), no_effects(0))
    gram, effects = space.summer.products(partial(_centring_columns, uncentred))
    given = features.centring.width
    centring = generalised_inverse(gram[:given, :given]) @ gram[:given, given:]
    effects = effects.combined(np.vstack([-centring, np.eye(centring.shape[1])]))
    return replace(uncentred, centring=centring, effects=effects)


def _arguments(
    units: Units, pulls: tuple[Pull, ...], at: Evaluation, own_parts: Floats | float = 0.0
) -> tuple[Floats, list[tuple[Floats, Floats]]]:
    """The pulls, and each basis's two inputs."""
    block, values = at.block, at.value(Stack(tuple(pull.value for pull in pulls))) - own_parts
    resting = at.value(Stack(tuple(pull.resting for pull in pulls)))
    return values, [(units.z(block.z), units.o(block.o)), (values, resting)]


def _centring_columns(predictors: Predictors, block: Block) -> Floats:
    at = Evaluation(block)
    raw = predictors.raw(*_arguments(predictors.units, predictors.pulls, at))
    return np.hstack([at.value(predictors.features.centring), raw])
