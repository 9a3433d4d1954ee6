"""A curve read off averages at some knots, with the errors that its bands need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import map_threads
from npivo.diagnostics.records import Effects
from npivo.inference.bands import WaldBand, chunks
from npivo.inference.effects import in_user_units
from npivo.inference.estimands import Estimate
from npivo.inference.intervals import principal_root
from npivo.inference.terms import Term

MOST_KNOTS = 200
_CLOSEST_KNOTS = 1e-6  # standard deviations; a spline through closer ones would magnify rounding


@dataclass(frozen=True)
class Interpolation:
    """Where some points lie: each at the knot that it numbers, or on a spline between `knots`."""

    points: Floats | Integers
    knots: Floats | None = None

    def weights(self, points: Integers, knot_count: int) -> Floats:
        """(points, knots): each point's value as a combination of the knots'."""
        if self.knots is None:
            return np.eye(knot_count)[self.points[points].astype(int)]
        from scipy.interpolate import CubicSpline

        return np.asarray(CubicSpline(self.knots, np.eye(knot_count))(self.points[points]))

    def read(self, values: Floats, knot_count: int) -> Floats:
        """From (groups times knots, columns) to (groups times points, columns)."""
        weights = self.weights(np.arange(len(self.points)), knot_count)
        columns = values.shape[1]
        return (weights @ values.reshape(-1, knot_count, columns)).reshape(-1, columns)


def choose_knots(encoded: Floats) -> tuple[Floats, Interpolation]:
    """The distinct points or, where they are very many, enough of them to interpolate the rest."""
    knots, places = np.unique(encoded, axis=0, return_inverse=True)
    if len(knots) <= MOST_KNOTS or encoded.shape[1] > 1:
        return knots, Interpolation(places.ravel())
    values = knots[:, 0]
    # Half of the knots follow the points, so that a few far ones do not thin out the others.
    ranks = np.linspace(0, len(values) - 1, MOST_KNOTS // 2).round().astype(int)
    even = np.searchsorted(values[:-1], np.linspace(values[0], values[-1], MOST_KNOTS // 2))
    chosen = values[np.union1d(ranks, even)]
    chosen = chosen[np.diff(chosen, prepend=-np.inf) > _CLOSEST_KNOTS]
    if len(chosen) == 1:
        return chosen[:, None], Interpolation(np.zeros(len(encoded)))
    return chosen[:, None], Interpolation(encoded[:, 0], chosen)


def band_through(
    found: Estimate, reading: Interpolation, df: float, weak: bool = False
) -> WaldBand:
    """At the reading's points, group after group, from an estimate in the user's units.

    Only a `weak` one keeps its lopsided limits.
    """
    averages = found.averages
    errors = _KnotErrors(averages, found.own_variance, reading)
    points = len(averages.estimates) // len(found.own_variance) * len(reading.points)
    mean, se = np.concatenate(map_threads(errors.moments, chunks(points)), axis=1)
    weakness = None
    if weak and averages.weakness is not None:
        weakness = reading.read(averages.weakness, len(found.own_variance))
    return WaldBand(mean, se, errors, df if averages.df is None else averages.df.min(), weakness)


def estimate_in_user_units(terms: Sequence[Term], found: Estimate) -> Estimate:
    own = found.own_variance * np.array([term.scale for term in terms]) ** 2
    return Estimate(in_user_units(terms, found.averages), own)


@dataclass(frozen=True)
class _KnotErrors:
    averages: Effects  # at each knot, group after group
    own_variance: Floats  # at each knot
    reading: Interpolation

    def moments(self, rows: slice) -> Floats:
        averages, parts = self.averages, []
        for knots, weights, own in self._by_group(rows):
            variance = np.einsum("ij,ij->i", weights @ averages.covariance[knots, knots], weights)
            parts.append([weights @ averages.estimates[knots], np.sqrt(variance.clip(0) + own)])
        return np.concatenate(parts, axis=1)

    def __call__(self, rows: slice) -> tuple[Floats, Floats]:
        parts = [(weights @ self._root[knots], own) for knots, weights, own in self._by_group(rows)]
        loadings, own = map(np.concatenate, zip(*parts, strict=True))
        return loadings, own

    def _by_group(self, rows: slice) -> Iterator[tuple[slice, Floats, Floats]]:
        """Each group's knots, and its points' weights on those and their own variances."""
        groups, points = np.divmod(np.arange(rows.start, rows.stop), len(self.reading.points))
        count = len(self.own_variance)
        weights = self.reading.weights(points, count)
        own = np.maximum(weights @ self.own_variance, 0.0)
        for group in range(groups[0], groups[-1] + 1):
            held = groups == group
            yield slice(group * count, (group + 1) * count), weights[held], own[held]

    @cached_property
    def _root(self) -> Floats:
        return principal_root(self.averages.covariance)
