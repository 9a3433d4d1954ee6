"""A treatment's fitted first stage along one variable, beside its means in bins of all rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.default.tuned_fit import TunedFit
from npivo.inference.analysis import Analysis
from npivo.inference.doses import default_grid
from npivo.inference.heterogeneity import Bins
from npivo.inference.intervals import critical_values
from npivo.inference.terms import Setting, intervene
from npivo.rows.block import Block, concatenate
from npivo.rows.fold import Rows, by_row
from npivo.schema import Schema, Variable, effect_columns

ByRow = Callable[[Block], Floats]

_BINS, _FINE_BINS, _FEWEST_BINS, _ROWS_IN_BIN = 20, 50, 3, 10
_AVERAGED_ROWS = 200  # over whose other inputs the curve's shape is averaged
_TAIL_POINTS = 5
_MOST_GROUPS, _MOST_CELLS = 6, 120
_FEWEST_UNITS = 2.5  # rows or clusters in a bin; fewer say too little of their own spread


@dataclass(frozen=True)
class Stage:
    """One instrumented column: a variable, or one level of a discrete one."""

    variable: Variable
    level: Any
    place: int  # among the first stages
    column: int  # of `Block.x`

    def observed(self, block: Block) -> Floats:
        return self._in_user_units(block.x[:, self.column])

    def fitted(self, fit: TunedFit, block: Block) -> Floats:
        return self._in_user_units(fit.first_stage(block)[:, self.place])

    def residuals(self, fit: TunedFit, block: Block) -> Floats:
        return self.observed(block) - self.fitted(fit, block)

    def _in_user_units(self, encoded: Floats) -> Floats:
        return self.variable.center + self.variable.scale * encoded


@dataclass(frozen=True)
class BinnedStage:
    """In the terms' units. A discrete variable's levels are at 0, 1, 2 and so on."""

    grid: Floats
    fitted: Floats
    bins: pd.DataFrame  # position, estimate, std_error, conf_low, conf_high and nobs
    group: dict[str, Any] = field(default_factory=dict)  # an instrument's level, by its name


def stages_of(schema: Schema) -> dict[str, Stage]:
    stages: dict[str, Stage] = {}
    for x in schema.x:
        levels = (None,) if x.kind == "continuous" else x.levels[1:]
        for name, level, column in zip(x.effect_names, levels, effect_columns(x), strict=True):
            stages[name] = Stage(x, level, len(stages), int(column))
    return stages


def along_instrument(
    analysis: Analysis, stage: Stage, instrument: Variable, alpha: float
) -> list[BinnedStage]:
    """The curve holds the other inputs fixed, and each bin has it plus the mean residual there."""
    bins = Bins(instrument, analysis.sample, _bin_count(analysis.rows.count, _BINS))
    grid, reach, encoded = _grids(analysis, instrument)
    few, fitted = analysis.thinned(_AVERAGED_ROWS), partial(stage.fitted, analysis.tuned)
    moved = concatenate([intervene(few, (Setting(instrument, value),)) for value in encoded])
    curve = np.average(by_row(moved, fitted).reshape(len(reach), -1), 1, few.weights)

    on_curve = partial(_on_curve, bins, reach, curve)
    found = _tally(analysis.rows, bins.codes, bins.count, bins, on_curve, stage.observed)
    residuals = partial(stage.residuals, analysis.tuned)
    means = _means(analysis.rows, bins.codes, bins.count, residuals, alpha).loc[found.index]
    # A few rows give the curve's shape but not its height, which is set by the mean of all.
    gaps = found["observed"] - found["fitted"] - means["estimate"]
    lift = np.average(gaps, weights=found["weight"])
    for name in "estimate", "conf_low", "conf_high":
        means[name] += found["fitted"] + lift
    means = means.assign(position=found["position"], nobs=found["nobs"])
    return [BinnedStage(grid, np.interp(grid, reach, curve) + lift, means)]


def along_covariate(
    analysis: Analysis, stage: Stage, covariate: Variable, alpha: float
) -> list[BinnedStage]:
    """Plain means of the treatment and of its fit, so that an instrument's jump or kink shows.

    Where the first instrument has a few levels, each has bins of its own.
    """
    cells, rows = _SplitBins.of(analysis, covariate), analysis.rows
    fitted = partial(stage.fitted, analysis.tuned)
    found = _tally(rows, cells.codes, cells.count, cells.bins[0], fitted, stage.observed)
    means = _means(rows, cells.codes, cells.count, stage.observed, alpha).loc[found.index]
    means = means.assign(position=found["position"], nobs=found["nobs"])
    stages, owners = [], np.searchsorted(cells.starts, found.index, side="right") - 1
    split = cells.split.variable if cells.split else None
    for owner in np.unique(owners):
        own = found[owners == owner]
        group = {split.name: split.levels[owner]} if split else {}
        curve = own["position"].to_numpy(), own["fitted"].to_numpy()
        stages.append(BinnedStage(*curve, means.loc[own.index], group))
    return stages


@dataclass(frozen=True)
class _SplitBins:
    """A covariate's bins, within each level of the instrument that `split` bins."""

    bins: tuple[Bins, ...]
    split: Bins | None = None

    @classmethod
    def of(cls, analysis: Analysis, covariate: Variable) -> _SplitBins:
        sample, instrument, count = analysis.sample, analysis.schema.z[0], analysis.rows.count
        levels = len(instrument.levels) * (instrument.kind != "continuous")
        if 0 < levels <= _MOST_GROUPS and levels * len(covariate.levels) <= _MOST_CELLS:
            split, size = Bins(instrument, sample, levels), _bin_count(count // levels, _BINS)
            parts = [sample.take(split.codes(sample) == level) for level in range(levels)]
            return cls(tuple(Bins(covariate, each or sample, size) for each in parts), split)
        return cls((Bins(covariate, sample, _bin_count(count, _FINE_BINS)),))

    @property
    def starts(self) -> Integers:
        return np.cumsum([0, *(each.count for each in self.bins)])

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    def codes(self, block: Block) -> Integers:
        if self.split is None:
            return self.bins[0].codes(block)
        owners, codes = self.split.codes(block), np.array([each.codes(block) for each in self.bins])
        return np.asarray(self.starts[owners] + codes[owners, np.arange(len(block))])


def _bin_count(rows: int, most: int) -> int:
    return max(min(rows // _ROWS_IN_BIN, most), _FEWEST_BINS)


def _grids(analysis: Analysis, instrument: Variable) -> tuple[Floats, Floats, Floats]:
    """The places that are drawn; those with the tails, where rows lie too; and these encoded."""
    grid = default_grid(analysis, instrument)
    if instrument.kind != "continuous":
        places = np.arange(float(len(grid)))
        return places, places, analysis.dataset.encoder.encode_values(instrument, grid)
    low, high = instrument.center + instrument.scale * np.array([instrument.low, instrument.high])
    tails = np.linspace([low, grid[-1]], [grid[0], high], _TAIL_POINTS)
    reach = np.union1d(grid, tails)
    return grid, reach, (reach[:, None] - instrument.center) / instrument.scale


def _positions(bins: Bins, block: Block) -> Floats:
    variable = bins.variable
    if variable.kind != "continuous":
        return bins.codes(block).astype(float)
    encoded = getattr(block, variable.role)[:, variable.start]
    return np.asarray(variable.center + variable.scale * encoded)


def _on_curve(bins: Bins, places: Floats, curve: Floats, block: Block) -> Floats:
    return np.asarray(np.interp(_positions(bins, block), places, curve))


def _tally(
    rows: Rows,
    codes: Callable[[Block], Integers],
    count: int,
    bins: Bins,
    fitted: ByRow,
    observed: ByRow,
) -> pd.DataFrame:
    """Each bin's weight and rows, and its means. Empty bins are left out."""
    sums = rows.sums_by_level(codes, count, partial(_tallied, bins, fitted, observed))
    found = pd.DataFrame(sums, columns=["weight", "nobs", "position", "fitted", "observed"])
    found = found[found["weight"] > 0].assign(nobs=lambda own: own["nobs"].round().astype(int))
    means = {name: found[name] / found["weight"] for name in ("position", "fitted", "observed")}
    if bins.variable.kind != "continuous":
        means["position"] = means["position"].round()
    return found.assign(**means)


def _tallied(bins: Bins, fitted: ByRow, observed: ByRow, block: Block) -> Floats:
    counts = np.ones(len(block)), 1 / block.weights
    return np.column_stack([*counts, _positions(bins, block), fitted(block), observed(block)])


def _means(
    rows: Rows, codes: Callable[[Block], Integers], count: int, values: ByRow, alpha: float
) -> pd.DataFrame:
    """Each bin's mean under the rows' dependence, with a t interval on its own rows or clusters."""
    dependence = rows.dependence
    sums, covariance = rows.score_moments(partial(_in_bins, codes, count, values))
    (totals, weights), covariance = np.split(sums, 2), covariance / dependence.centring_factor
    own, of_weights = np.split(np.diagonal(covariance), 2)
    # The covariance of a bin's weight is centred; adding this back gives its squared shares.
    even = dependence.squares if dependence.clusters else 1 / rows.count
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = totals / weights
        variance = own - 2 * mean * np.diagonal(covariance, count) + mean**2 * of_weights
        units = 1 / (of_weights / weights**2 + even)
        units[~(units >= _FEWEST_UNITS)] = np.nan
        error = np.sqrt(variance.clip(0) * units / (units - 1)) / weights
    margin = error * critical_values(alpha, units - 1)
    limits = {"conf_low": mean - margin, "conf_high": mean + margin}
    return pd.DataFrame({"estimate": mean, "std_error": error, **limits})


def _in_bins(codes: Callable[[Block], Integers], count: int, values: ByRow, block: Block) -> Floats:
    """The values in their bins' columns, and then 1 in theirs."""
    scores, rows, own = np.zeros((len(block), 2 * count)), np.arange(len(block)), codes(block)
    scores[rows, own], scores[rows, count + own] = values(block), 1.0
    return scores
