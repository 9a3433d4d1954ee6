"""Estimates and limits where the instruments may also move the outcome directly.

Each direct effect gives an interval, as if it were known and taken off the outcome. Their union
holds if the true one is among them (Conley, Hansen and Rossi 2012).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.data.encoder import Encoder
from npivo.data.naming import expression_of
from npivo.data.options import choose, listed
from npivo.errors import NpivoError
from npivo.fit import DirectEffects, Grouping
from npivo.inference.analysis import Analysis
from npivo.inference.averages import gradients_of
from npivo.inference.bands import WaldBand
from npivo.inference.effects import freedom_of, in_user_units, standard_errors
from npivo.inference.estimands import route_of
from npivo.inference.intervals import critical_values, first_crossing
from npivo.inference.responses import Response
from npivo.inference.terms import Term
from npivo.inference.weak_instruments import weak_arms
from npivo.schema import Schema, Variable
from npivo.spelling import Spelling, as_code


def direct_ranges(schema: Schema, given: Any) -> dict[str, tuple[float, float]]:
    """By the name of each instrument's effect column. A factor's name stands for all its levels."""
    if schema.proximal:
        raise NpivoError("sensitivity() is for instruments, and a proximal model has none.")
    if not isinstance(given, Mapping):
        if len(schema.z) > 1:
            raise NpivoError(
                "There are several instruments, so direct_effect must be a ",
                Spelling("dict", "named list"),
                f" with a range for any of {listed(each.name for each in schema.z)}.",
            )
        if schema.z[0].pairs:
            raise NpivoError(
                "With so many levels, the instrument is their leave-out mean, and a direct effect "
                "is per unit of that. Name it, as in ",
                as_code({schema.z[0].name: (0, 0.1)}),
                ".",
            )
        given = {schema.z[0].name: given}
    if not given:
        raise NpivoError("direct_effect is empty; name an instrument, and give its range.")
    choices = {each.name: each.effect_names for each in schema.z}
    choices |= {name: [name] for each in schema.z for name in each.effect_names}
    return {
        column: _range(name, ends)
        for name, ends in given.items()
        for column in choose(name, choices, "instruments")
    }


def _unit(encoder: Encoder, instrument: Variable) -> float:
    """How many of an instrument's own units one encoded unit is. A label has none."""
    declared = expression_of(encoder, instrument).code.startswith("C(")
    numbers = [float(level) for level in instrument.levels if not isinstance(level, str)]
    if instrument.kind == "binary" and len(numbers) == 2 and not declared:
        return numbers[1] - numbers[0]
    return instrument.scale


def _range(name: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low <= high < np.inf:
        raise NpivoError(
            f"The direct effect of {name!r} must be two finite numbers, the least first, as in ",
            as_code((0, 0.1)),
            "; got ",
            as_code(ends),
            ".",
        )
    return low, high


@dataclass(frozen=True)
class Exposed:
    """Some estimates, as functions of the direct effects. All is in the user's units."""

    estimates: Floats
    se: Floats
    weakness: Floats | None  # as in `Effects`
    exposure: Floats  # (estimates, instruments): what each owes to a unit of direct effect
    noise: Floats  # mean products of the residual, and of what each direct effect takes off it

    def at(self, direct: Floats, critical: Floats | float) -> Floats:
        """The estimates and their limits, under direct effects (estimates, instruments)."""
        lowered = np.sum(self.exposure * direct, axis=1)
        mix = np.column_stack([np.ones(len(direct)), -direct])
        ratio = np.sum(mix @ self.noise * mix, axis=1) / self.noise[0, 0]
        if self.weakness is None:
            # A part of a curve's variance is its bias, which less noise does not lessen.
            variance, weakness = self.se**2 * ratio.clip(1), None
        else:
            linear, square = self.weakness.T
            variance = self.se**2 * ratio + 2 * lowered * linear + lowered**2 * square
            weakness = np.column_stack([linear + lowered * square, square])
        below, above = weak_arms(variance.clip(0), weakness, critical)
        return np.asarray(self.estimates - lowered + np.array([0 * below, -below, above]))

    def union(self, ranges: Floats, critical: Floats | float) -> Floats:
        """Its ends lie at the corners of `ranges` (2, instruments) that move an estimate most."""
        corners = (np.where(self.exposure > 0, one, other) for one, other in (ranges, ranges[::-1]))
        _, lower, upper = np.stack([self.at(each, critical) for each in corners], axis=1)
        return np.array([lower.min(axis=0), upper.max(axis=0)])

    def breakdown(self, critical: Floats) -> Floats:
        """The least direct effect at which each interval holds 0. For one instrument it has a sign;
        several have that size each, with the signs that do most harm."""
        sides = np.sign(self.estimates)
        signs = np.sign(self.exposure) * sides[:, None]

        def holds_zero(size: Floats) -> Any:
            return np.min(sides * self.at(size[:, None] * signs, critical)[1:], axis=0) <= 0

        guess = np.abs(self.estimates) / np.abs(self.exposure).sum(axis=1).clip(1e-300)
        sizes = np.where(holds_zero(0 * guess), 0.0, first_crossing(holds_zero, guess))
        return np.where((signs.shape[1] == 1) & (signs[:, 0] < 0) & (sizes > 0), -sizes, sizes)


@dataclass(frozen=True)
class WidenedBand:
    free: WaldBand
    exposed: Exposed
    ranges: Floats

    @property
    def mean(self) -> Floats:
        """Under the direct effects that are nearest to none."""
        return np.asarray(self.free.mean - self.exposed.exposure @ np.clip(0.0, *self.ranges))

    @property
    def se(self) -> Floats:
        return self.free.se

    def limits(self, alpha: float, uniform: bool) -> Floats:
        return self.exposed.union(self.ranges, self.free.critical(alpha, uniform))


class Exclusion:
    """A fit, and the ranges of some instruments' direct effects."""

    def __init__(self, analysis: Analysis, given: Any) -> None:
        schema, self.named_ranges = analysis.schema, direct_ranges(analysis.schema, given)
        self.analysis, self.ranges = analysis.live, np.transpose([*self.named_ranges.values()])
        units = {
            name: _unit(analysis.dataset.encoder, each) / schema.y.scale
            for each in schema.z
            for name in each.effect_names
        }
        # From direct effects in the user's units to those of all the encoded columns.
        places = [list(units).index(name) for name in self.named_ranges]
        self._encode = np.diag([*units.values()])[:, places]
        with single_threaded_blas():
            self._direct: DirectEffects = self.analysis.fit.direct_effects()
        live = self.analysis
        effects, rows = in_user_units(live.terms, live.effects), live.rows
        if live.weighted:
            with single_threaded_blas():
                exposure = live.fit.weighted_response(rows, Grouping()).exposure
        else:
            exposure = self._exposure(live.terms)
        self.df = freedom_of(effects, live.df)
        scales = np.array([[term.scale] for term in live.terms])
        found = effects.estimates, standard_errors(effects.covariance), effects.weakness
        self.effects = self._exposed(*found, exposure * scales)

    def critical(self, alpha: float) -> Floats:
        return critical_values(alpha, self.df)

    def widened(self, response: Response) -> WidenedBand:
        terms, band = response.terms, response.band()
        exposure = self._exposure(terms)
        if response.reference is None and not response.slope:
            # The mean outcome under a dose includes the mean direct effect.
            exposure = exposure - self._direct.means
        scales = np.array([[term.scale] for term in terms])
        exposure = response.reading.read(exposure * scales, len(terms))
        return WidenedBand(
            band, self._exposed(band.mean, band.se, band.weakness, exposure), self.ranges
        )

    def _exposure(self, terms: tuple[Term, ...]) -> Floats:
        live = self.analysis
        gradients = gradients_of(live.fit.averaged_curve, live.rows, terms)
        with single_threaded_blas():
            if route_of(live.schema, terms[0], Grouping()) == "debiased":
                return live.fit.correction(live.rows, gradients, Grouping()).exposure
            return np.asarray(gradients[0] @ self._direct.coefficients)

    def _exposed(
        self, estimates: Floats, se: Floats, weakness: Floats | None, exposure: Floats
    ) -> Exposed:
        from scipy.linalg import block_diag

        # `weakness` already says how the noise changes along the first stage.
        noise = self._direct.unfitted if weakness is None else self._direct.spare
        encode = block_diag(1.0, self._encode)
        return Exposed(estimates, se, weakness, exposure @ self._encode, encode.T @ noise @ encode)
