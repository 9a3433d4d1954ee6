"""The fitted treatment along one instrument, averaged over all else, with binned data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.data.options import choose
from npivo.inference.analysis import Analysis
from npivo.inference.doses import default_grid
from npivo.inference.heterogeneity import Bins
from npivo.inference.questions import by_name
from npivo.inference.terms import Setting, intervene
from npivo.schema import Variable, effect_columns

_BINS, _ROWS = 20, 2_000


@dataclass(frozen=True)
class FirstStageCurve:
    """In the user's units."""

    name: str
    instrument: Variable
    f_statistic: float
    grid: Any  # the instrument's values or levels
    curve: Floats
    positions: Floats  # of the bins
    means: Floats  # of partial residuals: the curve at a row's instrument, plus its residual


def first_stage_curve(
    analysis: Analysis, treatment: str | None, against: str | None
) -> FirstStageCurve:
    schema, sample, block = analysis.schema, analysis.sample, analysis.thinned(_ROWS)
    owners = [(name, x) for x in schema.x for name in x.effect_names]
    places = {name: place for place, (name, _) in enumerate(owners)}
    place = choose(owners[0][0] if treatment is None else treatment, places, "first stages")
    against = schema.z[0].name if against is None else against
    instrument, (name, x) = choose(against, by_name(schema.z), "instruments"), owners[place]

    def mean_at(value: Floats) -> float:
        moved = intervene(block, (Setting(instrument, value),))
        return float(np.average(analysis.tuned.first_stage(moved)[:, place], weights=block.weights))

    grid, bins = default_grid(analysis, instrument), Bins(instrument, sample, _BINS)
    encoded = analysis.dataset.encoder.encode_values(instrument, grid)
    level = curve = x.center + x.scale * np.array([mean_at(value) for value in encoded])
    if instrument.kind == "continuous":
        values = instrument.center + instrument.scale * sample.z[:, instrument.start]
        level = bins.means(sample, np.interp(values, grid, curve))
    column = np.concatenate([effect_columns(each) for each in schema.x])[place]
    residuals = sample.x[:, column] - analysis.tuned.first_stage(sample)[:, place]
    means = level + x.scale * bins.means(sample, residuals)
    f_statistic = analysis.diagnostics.strength[place].f_statistic
    return FirstStageCurve(
        name, instrument, f_statistic, grid, curve, bins.positions(sample), means
    )
