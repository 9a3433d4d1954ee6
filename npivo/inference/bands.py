"""Estimates along a curve, and the ways in which their limits are set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from npivo.arrays import Floats
from npivo.constants import AMPLE_F
from npivo.inference.intervals import critical_value, uniform_critical_value
from npivo.inference.weak_instruments import quadratic_arms, weak_arms

CHUNK_ROWS = 2_048


def chunks(count: int) -> list[slice]:
    return [slice(start, min(start + CHUNK_ROWS, count)) for start in range(0, count, CHUNK_ROWS)]


class Band(Protocol):
    """In the user's units."""

    @property
    def mean(self) -> Floats: ...

    @property
    def se(self) -> Floats: ...

    def limits(self, alpha: float, uniform: bool) -> Floats:
        """(2, points): the lower ones, then the upper ones."""


@dataclass(frozen=True)
class WaldBand:
    mean: Floats
    se: Floats
    errors: Callable[[slice], tuple[Floats, Floats]]  # see `uniform_critical_value`
    df: float
    weakness: Floats | None = None  # (points, 2), as in `Effects`, where instruments may be weak

    def critical(self, alpha: float, uniform: bool) -> float:
        if uniform:
            return uniform_critical_value(self.errors, chunks(len(self.mean)), alpha, self.df)
        return critical_value(alpha, self.df)

    def limits(self, alpha: float, uniform: bool) -> Floats:
        below, above = weak_arms(self.se**2, self.weakness, self.critical(alpha, uniform))
        return np.array([self.mean - below, self.mean + above])


@dataclass(frozen=True, kw_only=True)
class RatioBand(WaldBand):
    """Fieller's (1954) limits. `weakness` is the denominator's, and may leave them unbounded."""

    bases: Floats  # the denominators
    differences: WaldBand | None  # from them, where those may have weak instruments

    def limits(self, alpha: float, uniform: bool) -> Floats:
        assert self.weakness is not None
        linear, square = self.weakness.T
        arms = quadratic_arms(self.se**2, linear, square, self.critical(alpha, uniform))
        below, above = np.where(self.se > 0, arms, 0.0)
        if self.differences is not None and self.differences.weakness is not None:
            # A weak difference's limits hold where Fieller's, which take its error as known, fail.
            low, high = np.sort(1 + self.differences.limits(alpha, uniform) / self.bases, axis=0)
            weak = self.differences.weakness[:, 1] > 1 / AMPLE_F
            below = np.maximum(below, weak * (self.mean - low))
            above = np.maximum(above, weak * (high - self.mean))
        return np.array([self.mean - below, self.mean + above])


@dataclass(frozen=True)
class BoundedBand:
    """Of something that cannot leave a range, such as a risk."""

    free: Band
    low: float
    high: float
    holds_mean: bool = True

    @property
    def mean(self) -> Floats:
        return self.free.mean.clip(self.low, self.high) if self.holds_mean else self.free.mean

    @property
    def se(self) -> Floats:
        return self.free.se

    def limits(self, alpha: float, uniform: bool) -> Floats:
        return self.free.limits(alpha, uniform).clip(self.low, self.high)
