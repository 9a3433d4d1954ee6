"""What a column's rows look like, in a form that merges over partitions."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.columns import Column, Level, as_level, sorted_levels
from npivo.data.limits import MAX_ABSORBED_LEVELS, MAX_UNDECLARED_LEVELS
from npivo.errors import NpivoError
from npivo.spelling import MISSING, Spelling

DISTINCT_CAP = 128
_LARGEST_ROUNDING_ERROR = 1e-5
_NUMBER_AS_TEXT = re.compile(r"\s*[-+(<>]?[$€£¥]?\s*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")


@dataclass(frozen=True)
class Profile:
    """Of a column with at least one row and no missing value."""

    name: str
    count: int
    seen: Counter[Level]  # the weight of each level of a factor, or up to DISTINCT_CAP numbers
    factor: bool = False
    declared: bool = False
    order: tuple[Level, ...] = ()  # the user's own order of the levels
    dated: bool = False
    weight: float = 0.0
    mean: float = 0.0
    squares: float = 0.0  # the weighted sum of squares about the mean
    low: float = 0.0
    high: float = 0.0
    reference: Level | None = None

    @property
    def levels(self) -> tuple[Level, ...]:
        if self.reference is not None and self.reference not in self.seen:
            raise NpivoError(f"{self.name!r} has no level {self.reference!r} to be the reference.")
        if not self.factor:
            return tuple(sorted(self.seen))
        levels = [level for level in self.order if level in self.seen] or sorted_levels(self.seen)
        return tuple(sorted(levels, key=lambda level: level != self.reference))

    @property
    def constant(self) -> bool:
        if self.factor:
            return len(self.seen) == 1
        spread, size = self.high - self.low, max(abs(self.low), abs(self.high))
        return bool(spread <= 4 * np.spacing(size)) or self._is_rounding_error(spread, size)

    def _is_rounding_error(self, spread: float, size: float) -> bool:
        """As in (a + 0.3) - a, whose error is on the scale of a. Tiny units keep all their bits."""
        if spread > _LARGEST_ROUNDING_ERROR:
            return False
        mantissas, _ = np.frexp(np.array(list(self.seen), float))

        def fit_in(bits: int) -> bool:
            return not np.mod(np.ldexp(mantissas, bits), 1).any()

        few = len(self.seen) < DISTINCT_CAP
        share = 1e-4 if few and fit_in(24) else 1e-8 if few and spread < 1e-8 else 1e-12
        return spread <= share * size or fit_in(12)

    def merge(self, other: Profile) -> Profile:
        if self.factor != other.factor:
            raise NpivoError(
                f"{self.name!r} holds numbers in some of the data and labels in the rest; give it "
                "one ",
                Spelling("dtype", "type"),
                ".",
            )
        weight = self.weight + other.weight
        gap, share = other.mean - self.mean, other.weight / weight
        capped = not self.factor and len(self.seen) >= DISTINCT_CAP
        return replace(
            self,
            count=self.count + other.count,
            seen=self.seen if capped else self.seen + other.seen,
            order=self.order if self.order == other.order else (),
            weight=weight,
            mean=self.mean + gap * share,
            squares=self.squares + other.squares + gap * gap * self.weight * share,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
        )._within_limit()

    def reweighted(self, factor: float) -> Profile:
        if factor == 1:
            return self
        seen: Any = Counter({level: factor * weight for level, weight in self.seen.items()})
        return replace(self, seen=seen, weight=factor * self.weight, squares=factor * self.squares)

    def check_text(self) -> None:
        """Refuse text that is probably not meant as a factor."""
        if not self.factor or self.declared or len(self.seen) <= 2:
            return
        name, levels = self.name, self.levels
        numbers = [level for level in levels if _NUMBER_AS_TEXT.fullmatch(str(level))]
        factor = Spelling(f"C({name})", f"factor({name})")
        or_else = Spelling(" or give it a category dtype", "")
        declare = "If its values are categories, write ", factor, or_else, "."
        if 2 * len(numbers) > len(levels):
            raise NpivoError(
                f"{name!r} holds numbers stored as text, such as {numbers[-1]!r}. Convert it to "
                "numbers. ",
                *declare,
            )
        if len(levels) > min(MAX_UNDECLARED_LEVELS, max(self.count / 2, 10)):
            raise NpivoError(
                f"{name!r} has {len(levels):,} levels in {self.count:,} rows, like an identifier. ",
                *declare,
                " For fixed effects, write linear(",
                factor,
                ").",
            )

    def _within_limit(self) -> Profile:
        if len(self.seen) > MAX_ABSORBED_LEVELS:
            raise NpivoError(
                f"{self.name!r} has at least {len(self.seen):,} levels, like an identifier; the "
                f"limit is {MAX_ABSORBED_LEVELS:,}."
            )
        return self


def profile_of(name: str, column: Column, weights: Floats | None = None) -> Profile:
    values = column.values
    weight = float(len(values) if weights is None else weights.sum())
    if column.labels is not None:
        totals = np.bincount(values, weights).tolist()
        seen = Counter({column.labels[code]: total for code, total in enumerate(totals) if total})
        order = column.labels if column.ordered else ()
        profile = Profile(name, len(values), seen, True, column.declared, order, weight=weight)
        return replace(profile, reference=column.reference)._within_limit()

    low, high = float(values.min()), float(values.max())
    if np.isinf([low, high]).any():
        raise NpivoError(
            f"{name!r} has infinite values, in {np.isinf(values).sum():,} of {len(values):,} rows. "
            "Correct them, or set them to ",
            MISSING,
            " to drop those rows.",
        )
    distinct = pd.unique(values[: 2 * DISTINCT_CAP])
    if len(distinct) < DISTINCT_CAP:
        distinct = pd.unique(values)
    numbers = distinct[:DISTINCT_CAP].tolist()
    seen = Counter(map(as_level, numbers) if len(numbers) < DISTINCT_CAP else numbers)
    # Sums of differences keep their digits where the values are large and close together.
    gaps = values - low
    offset = float((gaps if weights is None else gaps * weights).sum()) / weight
    gaps -= offset
    with np.errstate(over="ignore"):
        gaps *= gaps
        squares = float((gaps if weights is None else gaps * weights).sum())
    moments = weight, low + offset, squares, low, high
    return Profile(name, len(values), seen, False, False, (), column.dated, *moments)
