"""The default estimator's instruments: stage I from other rows, less its mean given the covariates.

What is left has mean zero at every value of the covariates, so an error in f's part in them biases
nothing, unless this centring errs in the same shape.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block
from npivo.data.schema import Schema, Variable
from npivo.default.design import Design, stage_one_outputs
from npivo.default.features import Modes, principal_modes
from npivo.default.layout import controls, effect_columns
from npivo.default.location import placed
from npivo.default.neighbours import NeighbourResiduals, neighbour_residuals
from npivo.default.workspace import SEED, Workspace
from npivo.gp.algebra import spans
from npivo.gp.screening import linear_coefficients
from npivo.gp.terms import landmark_luck, unplaced_bumps
from npivo.instrumental.system import Parts

_MOST_MODERATORS = 12
_CENTRING_RANK, _CENTRING_LENGTHSCALE = 40, 2.0


@dataclass(frozen=True)
class Probes:
    """What the diagnostics need beyond the fit's own columns."""

    instrument_columns: Integers  # of Block.z
    squared_instruments: Integers
    moderators: Floats  # from the covariates and their squares to those that effects may follow

    def instruments(self, block: Block) -> Floats:
        z = block.z
        return np.hstack([z[:, self.instrument_columns], z[:, self.squared_instruments] ** 2])

    def covariates(self, block: Block) -> Floats:
        return np.hstack([block.o, block.o**2 - 1]) @ self.moderators


def make_probes(schema: Schema, sample: Block) -> Probes:
    def bending(variables: tuple[Variable, ...]) -> list[int]:
        return [each.start for each in variables if each.kind == "continuous"]

    width = sample.o.shape[1]
    linear = [column for variable in schema.o for column in effect_columns(variable)]
    squares = [width + column for column in bending(schema.o)]
    moderators = np.eye(2 * width)[
        :, linear + squares if len(linear + squares) <= _MOST_MODERATORS else linear
    ]
    if moderators.shape[1] > _MOST_MODERATORS:
        components = np.linalg.eigh(np.cov(sample.o[:, linear], rowvar=False))[1]
        moderators = moderators @ components[:, -_MOST_MODERATORS:]
    return Probes(
        np.concatenate([effect_columns(variable) for variable in schema.z]),
        # A discrete treatment leaves a many-valued instrument with moments to spare.
        np.array([] if bending(schema.x) else bending(schema.z), dtype=np.int64),
        moderators,
    )


@dataclass(frozen=True)
class Instruments:
    """The `Columns` of the default estimator's system."""

    design: Design
    probes: Probes
    copies: float
    residuals: NeighbourResiduals | None
    modes: Modes | None = None  # of the `resting` summaries
    centring: Floats | None = None  # from `given` to the embedding's regressors

    @property
    def parts(self) -> Parts:
        features, probes, count = self.design.features, self.probes, len(self.design.locations)
        widths = [
            sum(features.exogenous_widths),
            *[sum(features.endogenous_widths)] * 2,
            count,
            count,
            len(probes.instrument_columns) + len(probes.squared_instruments),
            count * probes.moderators.shape[1],
            int(self.residuals is not None),
        ]
        return Parts(*spans(widths))

    def stage_one(self, block: Block) -> tuple[Floats, Floats, Floats, Floats]:
        """The points and spreads, the indices from other rows, and the plain ones from other rows."""
        locations, found = self.design.locations, []
        for location in locations:
            values = location.columns(block)
            index = location.index_and_errors(block, values)[:, 0]
            others = index - location.jackknife(block, values)
            plain = block.z @ location.plain - location.plain_jackknife(block, values)
            found.append((index, others, plain))
        indices, others, plain = np.transpose(found, (1, 2, 0))
        return *placed(self.design.features.layout, locations, block, indices), others, plain

    def regressors(self, block: Block, indices: Floats) -> Floats:
        design = self.design
        located = placed(design.features.layout, design.locations, block, indices)
        return design.embedding.regressors(*located)

    def resting(self, block: Block, exogenous: Floats) -> Floats:
        """What the covariates say of the law of stage I: each index's mean, the spread there, the
        instruments' lean and their reach, in the embedding's units."""
        features, embedding, locations = (
            self.design.features,
            self.design.embedding,
            self.design.locations,
        )
        flat, points = controls(block), features.layout.points(block)
        means, others = [], []
        for trend, curved, location in zip(
            features.trends, features.curved_parts(exogenous), locations, strict=True
        ):
            means.append(
                flat @ trend.linear + curved @ trend.loadings + location.effects(block)[:, 0]
            )
            lean = flat @ trend.linear_lean + curved[:, 0]
            others += [lean * np.linalg.norm(location.plain), trend.reach(points)]
        still = replace(block, z=np.zeros_like(block.z))
        summaries = embedding.summaries(
            *placed(features.layout, locations, still, np.array(means).T)
        )
        return np.hstack(
            [summaries, np.array(others).T / np.repeat(embedding.units[: len(means)], 2)]
        )

    def given(self, resting: Floats) -> Floats:
        assert self.modes is not None
        waves = (basis(resting[:, a]) for a, basis in enumerate(self.design.embedding.waves))
        return np.hstack([np.ones((len(resting), 1)), resting, *waves, self.modes(resting)])

    def __call__(self, block: Block) -> Floats:
        design, parts = self.design, self.parts
        features, embedding = design.features, design.embedding
        points, scales, others, plain = self.stage_one(block)
        out = np.empty((len(block), parts.neighbours.stop + 1))
        features.fill_exogenous(block, points, out)
        outputs = stage_one_outputs(features, (), points)[:, : -parts.count]
        coefficients = embedding.coefficients[:, : outputs.shape[1]]
        own = embedding.regressors(points, scales)
        surprises = outputs - own @ coefficients
        leverages = embedding.leverages(own)[:, : outputs.shape[1]]
        centred = (
            self.regressors(block, others) - self.given(self.resting(block, out)) @ self.centring
        )
        shifts = (
            centred @ coefficients - self.copies * block.weights[:, None] * leverages * surprises
        )
        features.fill_endogenous(
            points, (outputs, out[:, parts.endogenous]), (shifts, out[:, parts.instruments])
        )
        out[:, parts.deviations], out[:, parts.plain] = surprises[:, : parts.count], plain
        out[:, parts.z] = self.probes.instruments(block)
        moderated = shifts[:, : parts.count, None] * self.probes.covariates(block)[:, None]
        out[:, parts.moderators] = moderated.reshape(len(block), -1)
        if self.residuals:
            out[:, parts.neighbours.start] = self.residuals(block, out[:, parts.curve], self.copies)
        out[:, -1] = block.y
        return out


def build_instruments(
    schema: Schema, space: Workspace, design: Design, coefficients: Floats
) -> Instruments:
    residuals = neighbour_residuals(space, design, coefficients)
    instruments = Instruments(design, make_probes(schema, space.sample), space.copies, residuals)
    features, weights = design.features, space.large_sample.weights

    def resting_of(block: Block) -> Floats:
        exogenous = np.empty((len(block), sum(features.exogenous_widths)))
        features.fill_exogenous(block, features.layout.points(block), exogenous)
        return instruments.resting(block, exogenous)

    def regressors_of(block: Block) -> Floats:
        return instruments.regressors(block, instruments.stage_one(block)[2])

    resting = resting_of(space.sample)
    bumps = unplaced_bumps(np.arange(resting.shape[1]), _CENTRING_LENGTHSCALE)
    luck = landmark_luck(len(resting), SEED)
    bumps = bumps.relocated(resting, _CENTRING_RANK, 1e-4, luck)
    instruments = replace(instruments, modes=principal_modes(bumps, resting))
    given = np.vstack(space.by_block(lambda block: instruments.given(resting_of(block))))
    regressors = np.vstack(space.by_block(regressors_of))
    return replace(instruments, centring=linear_coefficients(given, regressors, weights))
