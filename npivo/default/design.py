"""Stage II's regressors: f's columns, and those of confounding, with no mean given (Z, O)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npivo.arrays import Floats
from npivo.default.embedding import Embedding
from npivo.default.features import Features, Modes
from npivo.default.location import Location, locate
from npivo.gp.algebra import spans
from npivo.gp.terms import KernelTerm
from npivo.rows.block import Block


class DesignParts(NamedTuple):
    """The design's columns, in order; the outcome comes after them."""

    exogenous: slice  # f's columns in o alone
    endogenous: slice  # f's other columns
    mirror: slice  # the endogenous columns less their mean given (Z, O)
    control: slice  # functions of the treatment's deviation from its index
    error: slice  # directions in which stage I may be off

    @property
    def curve(self) -> slice:
        return slice(0, self.endogenous.stop)

    @property
    def confounding(self) -> slice:
        return slice(self.mirror.start, self.control.stop)


def stage_one_outputs(
    features: Features, control_modes: tuple[Modes, ...], points: Floats
) -> Floats:
    deviations = points[:, features.layout.deviation]
    return np.hstack([features.factors(points), *(m(points) for m in control_modes), deviations])


@dataclass(frozen=True)
class StageTwoDesign:
    features: Features
    locations: tuple[Location, ...]
    embedding: Embedding
    control_modes: tuple[Modes, ...]  # functions of a standardised deviation
    varying_controls: tuple[KernelTerm, ...]  # a deviation times a function of z and o

    @property
    def control_widths(self) -> list[int]:
        """Of the modes, the deviations themselves, and the varying controls."""
        modes = [modes.rank for modes in self.control_modes]
        return [*modes, len(self.locations), *(term.bumps.rank for term in self.varying_controls)]

    @property
    def error_widths(self) -> list[int]:
        """Of each index's errors, then of the embedding's."""
        along_index = sum(1 + splines.rank for splines in self.embedding.splines)
        return [location.coefficients.shape[1] - 1 for location in self.locations] + [along_index]

    @property
    def parts(self) -> DesignParts:
        features = self.features
        widths = [
            sum(features.exogenous_widths),
            *[sum(features.endogenous_widths)] * 2,
            sum(self.control_widths),
            sum(self.error_widths),
        ]
        return DesignParts(*spans(widths))

    def __call__(self, block: Block) -> Floats:
        features, layout, parts = self.features, self.features.layout, self.parts
        points, scales, errors = locate(layout, self.locations, block, with_errors=True)
        outputs = stage_one_outputs(features, self.control_modes, points)
        regressors = self.embedding.regressors(points, scales)
        surprises = outputs - regressors @ self.embedding.coefficients
        out = np.empty((len(block), parts.error.stop + 1))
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
        out[:, -1] = block.y
        return out
