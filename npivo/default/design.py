"""Stage II's regressors: f's columns, and those of confounding, with no mean given (Z, O)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.data.rows import Block
from npivo.data.schema import Schema
from npivo.default.embedding import Embedding
from npivo.default.features import Features, Modes
from npivo.default.index import Location, locate
from npivo.default.layout import effect_columns
from npivo.gp.algebra import spans
from npivo.gp.terms import Term

_MOST_MODERATORS = 12


class Parts(NamedTuple):
    """The design's columns, in order; the outcome comes after them."""

    exogenous: slice  # f's columns in o alone
    endogenous: slice  # f's other columns
    mirror: slice  # the endogenous columns less their mean given (Z, O)
    control: slice  # functions of the treatment's deviation from its index
    error: slice  # directions in which stage I may be off
    instruments: slice  # these and the next have no coefficients: the diagnostics read them
    moderators: slice

    @property
    def curve(self) -> slice:
        return slice(0, self.endogenous.stop)

    @property
    def confounding(self) -> slice:
        return slice(self.mirror.start, self.control.stop)


@dataclass(frozen=True)
class Probes:
    """What the diagnostics need beyond the fit's own columns."""

    instrument_columns: Integers  # of Block.z
    squared_instruments: Integers
    moderators: (
        Floats  # from the covariates and their squares to those along which effects may vary
    )

    def covariates(self, block: Block) -> Floats:
        width = block.o.shape[1]
        return block.o @ self.moderators[:width] + (block.o**2 - 1) @ self.moderators[width:]


def make_probes(schema: Schema, sample: Block) -> Probes:
    def bending(variables: tuple) -> list[int]:  # type: ignore[type-arg]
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


def stage_one_outputs(
    features: Features, control_modes: tuple[Modes, ...], points: Floats
) -> Floats:
    deviations = points[:, features.layout.deviation]
    return np.hstack([features.factors(points), *(m(points) for m in control_modes), deviations])


@dataclass(frozen=True)
class Design:
    features: Features
    locations: tuple[Location, ...]
    embedding: Embedding
    control_modes: tuple[Modes, ...]  # functions of a standardised deviation
    varying_controls: tuple[Term, ...]  # a deviation times a function of z and o
    probes: Probes

    @property
    def control_widths(self) -> list[int]:
        """Of the modes, the deviations themselves, and the varying controls."""
        modes = [modes.rank for modes in self.control_modes]
        return [*modes, len(self.locations), *(term.bumps.rank for term in self.varying_controls)]

    @property
    def error_widths(self) -> list[int]:
        """Of each index's errors, then of the embedding's."""
        along_index = sum(1 + waves.rank for waves in self.embedding.waves)
        return [location.coefficients.shape[1] - 1 for location in self.locations] + [along_index]

    @property
    def parts(self) -> Parts:
        features, probes = self.features, self.probes
        widths = [
            sum(features.exogenous_widths),
            *[sum(features.endogenous_widths)] * 2,
            sum(self.control_widths),
            sum(self.error_widths),
            len(probes.instrument_columns) + len(probes.squared_instruments),
            len(self.locations) * probes.moderators.shape[1],
        ]
        return Parts(*spans(widths))

    def __call__(self, block: Block) -> Floats:
        features, layout, parts = self.features, self.features.layout, self.parts
        points, scales, errors = locate(layout, self.locations, block, with_errors=True)
        outputs = stage_one_outputs(features, self.control_modes, points)
        regressors = self.embedding.regressors(points, scales)
        surprises = outputs - regressors @ self.embedding.coefficients
        out = np.empty((len(block), parts.moderators.stop + 1))
        features.fill_exogenous(block, points, out)
        features.fill_endogenous(
            points, (outputs, out[:, parts.endogenous]), (surprises, out[:, parts.mirror])
        )
        count = len(self.control_modes) + 1
        widths = self.control_widths
        own, *varying = spans([sum(widths[:count]), *widths[count:]], parts.control.start)
        out[:, own] = surprises[:, own.start - own.stop :]
        points[:, layout.deviation] = surprises[:, -len(layout.x) :]
        for term, span in zip(self.varying_controls, varying, strict=True):
            term(points, out[:, span])
        out[:, parts.error] = np.hstack([*errors, regressors[:, 1 : 1 + self.error_widths[-1]]])

        z, flat = block.z, features.control_width
        squares = z[:, self.probes.squared_instruments] ** 2
        out[:, parts.instruments] = np.hstack([z[:, self.probes.instrument_columns], squares])
        trends = out[:, :flat] @ np.array([trend.linear for trend in features.trends]).T
        trends += out[:, flat : flat + len(layout.x)]
        shifts = points[:, layout.x] - surprises[:, layout.x] - trends
        moderated = shifts[:, :, None] * self.probes.covariates(block)[:, None]
        out[:, parts.moderators] = moderated.reshape(len(block), -1)
        out[:, -1] = block.y
        return out
