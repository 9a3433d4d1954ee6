"""A dose response under a shape, and the test of that shape."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.caller import warn
from npivo.constants import SHAPE_DOSES, SHAPE_LEVEL, SHAPE_RIDGE
from npivo.data.options import check_choice
from npivo.diagnostics.records import Effects, HypothesisTest
from npivo.errors import NpivoError
from npivo.inference.bands import Band
from npivo.inference.cones import Cone
from npivo.inference.curves import MOST_KNOTS
from npivo.inference.doses import default_grid
from npivo.inference.effects import chosen
from npivo.inference.hypotheses import robust_statistics
from npivo.inference.intervals import covariance_root, largest_t_pvalue
from npivo.inference.questions import as_list
from npivo.inference.responses import Response
from npivo.spelling import as_code

_ALIKE = 1e-7  # of the doses' range
_SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


@dataclass(frozen=True, repr=False)
class ShapeTest(HypothesisTest):
    """Its statistic is the largest t against the shape, among `df` comparisons of doses."""

    @property
    def figures(self) -> str:
        return f"largest t of {self.df} = {self.statistic:.3f}, p = {self.pvalue:.4f}"


class Restriction:
    """A shape of each group's curve, along the doses in the units that they were named in."""

    def __init__(self, response: Response, shape: Any) -> None:
        self.response, variable = response, response.dose.variable
        names = dict.fromkeys(check_choice("shape", each, _SHAPES) for each in as_list(shape))
        cone, self.words = Cone(dict(_SHAPES[name] for name in names)), " and ".join(names)
        if len(cone.signs) != max(len(names), 1):
            raise NpivoError(
                "shape takes one of 'increasing' and 'decreasing', one of 'concave' and 'convex', "
                "or one of each; got ",
                as_code(shape),
                ".",
            )
        if 2 in cone.signs and variable.kind != "continuous":
            raise NpivoError(
                f"{variable.name!r} is {variable.kind}, so its curve cannot be {self.words}. It "
                "may be increasing or decreasing, in the order of its levels."
            )
        self.cone = cone.of_slopes() if response.slope else cone

    def test(self, knots: Floats) -> ShapeTest:
        """On up to `SHAPE_DOSES` of the knots, evenly spread."""
        response, null = self.response, f"the dose response is {self.words}"
        order = _distinct(self._positions(knots))
        used = order[np.unique(np.linspace(0, len(order) - 1, SHAPE_DOSES).round().astype(int))]
        contrasts = self.cone.contrasts(self._positions(knots[used]), neighbours=False)
        if not len(contrasts):
            return ShapeTest("Shape", null, reason="there are too few doses to show that shape")
        levels = response.levels(knots, weak=True).effects
        places = np.arange(0, len(levels.estimates), len(knots))[:, None] + used
        root = covariance_root(levels.covariance[np.ix_(places.ravel(), places.ravel())])
        loadings = (contrasts @ root.reshape(*places.shape, -1)).reshape(-1, len(root))
        # Where the model itself is linear, a bend and its error are both rounding.
        errors = np.sqrt(np.sum(loadings**2, axis=1) + 1e-12 * np.sum(root**2))
        groups = zip(places, errors.reshape(len(places), -1), strict=True)
        statistic = -min(_least_t(contrasts, chosen(levels, own), each) for own, each in groups)
        df = response.analysis.df if levels.df is None else float(levels.df.min())
        pvalue = largest_t_pvalue(statistic, loadings / errors[:, None], df)
        return ShapeTest("Shape", null, statistic, pvalue, len(errors))

    def imposed(self) -> Band:
        response, knots = self.response, self._knots()
        # The test comes first, so that the band can share the levels that it needs.
        test, free = self.test(knots), response.band()
        if rejected := test.pvalue < SHAPE_LEVEL:
            warn(
                f"The data reject that the dose response in {response.dose.name!r} is {self.words} "
                f"(p = {test.pvalue:.2g}). The curve has that shape all the same, and its bands "
                "are widened to hold the unrestricted ones."
            )
        positions = self._positions(response.with_reference(response.encoded))
        curves = self._nearest(self._positions(knots), response.levels(knots).effects, positions)
        anchor = None
        if response.reference is not None:
            if response.ratio and curves[:, -1].min() <= response.origin:
                raise NpivoError("A ratio keeps a shape only if the reference's mean is above 0.")
            curves = response.against_reference(curves)
            positions, anchor = positions[:-1], (float(positions[-1]), float(response.ratio))
        cone = None if rejected else self.cone
        return _RestrictedBand(free, curves.ravel(), cone, positions, anchor)

    def _positions(self, encoded: Floats) -> Floats:
        dose = self.response.dose
        if dose.variable.kind == "categorical":
            return np.asarray(encoded.argmax(axis=1), float)
        return encoded[:, 0] if dose.through is None else np.asarray(dose.decode(encoded))

    def _knots(self) -> Floats:
        """The doses asked for, and the default ones between them and beyond."""
        response, variable = self.response, self.response.dose.variable
        if response.request.at is None and response.reference is None:
            return response.knots
        own = np.unique(response.with_reference(response.knots), axis=0)
        grid = response.dose.encoder.encode_values(
            variable, default_grid(response.analysis, variable)
        )
        apart = np.abs(grid[:, None] - own).sum(axis=2).min(axis=1)
        return np.unique(np.vstack([own, grid[apart > np.ptp(grid) / (3 * len(grid))]]), axis=0)

    def _nearest(self, knots: Floats, levels: Effects, positions: Floats) -> Floats:
        """(groups, positions)."""
        order, curves = _distinct(knots), []
        for places in np.arange(0, len(levels.estimates), len(knots))[:, None] + order:
            own = chosen(levels, places)
            ridge = SHAPE_RIDGE * np.diag(np.diag(own.covariance).clip(1e-300))
            nearest = self.cone.nearest(knots[order], own.estimates, own.covariance + ridge)
            curves.append(np.interp(positions, knots[order], nearest))
        return np.array(curves)


@dataclass(frozen=True)
class _RestrictedBand:
    """The free band less what no curve of the shape can reach, so it covers no less often."""

    free: Band
    mean: Floats
    cone: Cone | None  # None where the data reject it
    positions: Floats  # of one group's points
    anchor: tuple[float, float] | None  # the reference's position, and the curve's value there

    @property
    def se(self) -> Floats:
        return self.free.se

    def limits(self, alpha: float, uniform: bool) -> Floats:
        lower, upper = free = self.free.limits(alpha, uniform)
        if self.cone is None:
            gap = self.mean - self.free.mean
            return np.array([lower + gap.clip(max=0), upper + gap.clip(0)])
        # Only a band that holds at all points at once can lend one point's limit to another.
        band = free if uniform else self.free.limits(alpha, True)
        groups = np.split(band, len(self.mean) // len(self.positions), axis=1)
        least, most = np.hstack([self._tightened(self.cone, each) for each in groups])
        lower, upper = np.maximum(lower, least), np.minimum(upper, most)
        return np.array([np.minimum(lower, self.mean), np.maximum(upper, self.mean)])

    def _tightened(self, cone: Cone, limits: Floats) -> Floats:
        positions, given = self.positions, limits
        if self.anchor is not None:
            apart = np.abs(positions - self.anchor[0]) > _ALIKE * np.ptp(positions)
            positions = np.append(self.anchor[0], positions[apart])
            given = np.column_stack([[self.anchor[1]] * 2, limits[:, apart]])
        places = _distinct(positions)
        points = positions[places]
        used = np.unique(
            np.r_[: len(points) : math.ceil(len(points) / MOST_KNOTS), len(points) - 1]
        )
        lower, upper = cone.tightened(points[used], given[:, places[used]])
        if np.any(lower - upper > 1e-9 * np.abs(self.mean).max()):
            return limits
        return np.array([np.interp(self.positions, points[used], each) for each in (lower, upper)])


def _distinct(positions: Floats) -> Integers:
    """In order, with one for any that differ by rounding alone."""
    order = np.argsort(positions)
    return order[np.diff(positions[order], prepend=-np.inf) > _ALIKE * np.ptp(positions)]


def _least_t(contrasts: Floats, levels: Effects, errors: Floats) -> float:
    return float(robust_statistics(contrasts, levels, contrasts @ levels.estimates / errors).min())


def shaped_band(response: Response, shape: Any) -> Band:
    return response.band() if shape is None else Restriction(response, shape).imposed()
