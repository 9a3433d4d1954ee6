"""What the diagnostics return."""

from __future__ import annotations

import math
from dataclasses import dataclass

from npivo.arrays import Floats


@dataclass(frozen=True)
class HypothesisTest:
    """A chi-squared test. One that the data cannot support has NaN figures and a `reason`."""

    name: str
    null: str
    statistic: float = math.nan
    pvalue: float = math.nan
    df: int = 0
    reason: str = ""
    caveat: str = ""  # what else would make it reject

    @property
    def figures(self) -> str:
        return f"chi2({self.df}) = {self.statistic:.3f}, p = {self.pvalue:.4f}"

    def __repr__(self) -> str:
        outcome = f"Not available: {self.reason}" if self.reason else self.figures
        return f"{self.name} test\nH0: {self.null}\n{outcome}\n{self.caveat}".rstrip()


@dataclass(frozen=True)
class InstrumentStrength:
    """How far the instruments move one treatment column, given the covariates."""

    term: str
    f_statistic: float
    pvalue: float
    partial_r2: float
    directions: int  # how many functions of the treatment the instruments pin down


@dataclass(frozen=True)
class ConfidenceSet:
    """A union of closed intervals, whose ends may be infinite. It may be empty."""

    intervals: tuple[tuple[float, float], ...]
    alpha: float

    @property
    def bounded(self) -> bool:
        return all(math.isfinite(end) for interval in self.intervals for end in interval)

    def __contains__(self, value: float) -> bool:
        return any(lower <= value <= upper for lower, upper in self.intervals)

    def __repr__(self) -> str:
        shown = " or ".join(f"[{low:.4g}, {high:.4g}]" for low, high in self.intervals)
        return shown or (
            "empty: no one effect agrees with all the instruments, so the effect varies or an "
            "instrument is invalid. Fit with one instrument at a time, and compare."
        )


@dataclass(frozen=True)
class Effects:
    """One estimate for each treatment, or for each level but the first of a categorical one.

    They follow the order of `Schema.treatments`, in the units of encoded rows.
    """

    estimates: Floats
    covariance: Floats
    # (effects, 2): C and D, where an effect that is truly larger by d has the variance
    # V - 2 d C + d^2 D. Its first-stage F is 1 / D.
    weakness: Floats | None = None
    df: Floats | None = None  # of each one's t distribution, where they have their own


@dataclass(frozen=True)
class Diagnostics:
    """What a summary says beside the average effects, in the units of encoded rows."""

    strength: tuple[InstrumentStrength, ...]
    linearity: HypothesisTest
    exogeneity: HypothesisTest
    overidentification: HypothesisTest
    heterogeneity: HypothesisTest
    ols: Effects | None
    linear_2sls: Effects | None
    weak_instruments: tuple[str, ...]  # each becomes a WeakInstrumentWarning
    remark: str = ""  # under the table of strength
    # The places of the instruments that the controls and the earlier ones do not span, among all
    # of their effects. The next two have a coefficient for each: of y, and of each of x's in turn.
    instruments: tuple[int, ...] = ()
    reduced_form: Effects | None = None
    first_stages: Effects | None = None
