"""A monotone change of a treatment's scale, under which stage I's noise is closer to additive."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import CHANCE_DEPARTURE, FEWEST_ROWS_TO_WARP, WARP_BINS, WARP_SCORES


@dataclass(frozen=True)
class Warp:
    """Piecewise linear through the knots, and beyond them."""

    knots: Floats
    values: Floats

    def __call__(self, at: Floats) -> Floats:
        piece = self._piece(at)
        return self.values[piece] + self._slopes()[piece] * (at - self.knots[piece])

    def inverse(self) -> Warp:
        return Warp(self.values, self.knots)

    def log_slope(self, at: Floats) -> Floats:
        return np.log(self._slopes())[self._piece(at)]

    def _piece(self, at: Floats) -> np.ndarray:
        return np.searchsorted(self.knots[1:-1], at)

    def _slopes(self) -> Floats:
        return np.diff(self.values) / np.diff(self.knots)


def normal_scores(column: Floats, weights: Floats) -> Warp | None:
    """The warp that makes a column normal, unless it has ties or too few rows to say."""
    from scipy.special import ndtr

    scores = np.linspace(*WARP_SCORES)
    knots = np.interp(ndtr(scores), np.sort(_ranks(column, weights)), np.sort(column))
    smooth = (
        weights.sum() >= FEWEST_ROWS_TO_WARP and len(np.unique(column)) >= FEWEST_ROWS_TO_WARP / 2
    )
    return Warp(knots, scores) if smooth and np.diff(knots).min() > 1e-7 else None


def towards_normal(noise: Floats, weights: Floats) -> Floats:
    """Centred noise, moved onto a normal's quantiles as far as its departures could be chance.

    Chance bumps in the noise's distribution are as large as what stage I sees of f's fine detail.
    """
    from scipy.special import ndtr, ndtri

    noise = noise - np.average(noise, weights=weights)
    spread = np.sqrt(np.average(noise**2, weights=weights)) + 1e-300
    ranks = _ranks(noise, weights)
    anderson_darling = weights @ ((ndtr(noise / spread) - ranks) ** 2 / (ranks * (1 - ranks)))
    chance = CHANCE_DEPARTURE / max(anderson_darling, CHANCE_DEPARTURE)
    return np.asarray(noise + chance * (spread * ndtri(ranks) - noise))


def _ranks(column: Floats, weights: Floats) -> Floats:
    order, ranks = np.argsort(column, kind="stable"), np.empty(len(column))
    ranks[order] = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return ranks.clip(1e-12, 1 - 1e-12)


def warp_gain(warp: Warp, column: Floats, weights: Floats, plain: Floats, warped: Floats) -> float:
    """The gain in log likelihood, less a price for the knots, from both regressions' residuals."""
    gain = _fit(warp(column) - warped, warped, weights) - _fit(column - plain, plain, weights)
    return float(gain + weights @ warp.log_slope(column)) - len(warp.knots)


def _fit(fitted: Floats, residuals: Floats, weights: Floats) -> float:
    """A normal log likelihood whose variance may change with the mean, as stage I's does."""
    bins = np.searchsorted(np.quantile(fitted, np.arange(1, WARP_BINS) / WARP_BINS), fitted)
    mass = np.bincount(bins, weights) + 1e-9
    return float(-mass @ np.log(np.bincount(bins, weights * residuals**2) / mass + 1e-12) / 2)
