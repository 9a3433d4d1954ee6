"""A treatment's effect along one covariate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.data.naming import by_term
from npivo.fit import Grouping
from npivo.inference.analysis import Analysis
from npivo.inference.curves import Interpolation, band_through, estimate_in_user_units
from npivo.inference.doses import dose_values, quantiles
from npivo.inference.effects import effects_table
from npivo.inference.estimands import Estimand
from npivo.inference.prediction import Prediction
from npivo.inference.terms import Setting, Term
from npivo.rows.block import Block
from npivo.schema import Variable


def effect_curve(analysis: Analysis, term: Term, covariate: Variable, at: Any) -> Prediction:
    """The plug-in average effect with a continuous covariate set to each value of a grid."""
    grid = pd.Index(
        dose_values(analysis, by_term(analysis.dataset.encoder, covariate), at).dropna(),
        name=covariate.name,
    )
    terms = []
    for value in (grid.to_numpy() - covariate.center) / covariate.scale:
        fixed = Setting(covariate, np.array([value]))
        baseline = None if term.baseline is None else (*term.baseline, fixed)
        terms.append(replace(term, settings=(*term.settings, fixed), baseline=baseline))
    found = analysis.estimate(Estimand(tuple(terms), analysis.rows, route="plug-in", similar=True))
    reading, complete = Interpolation(np.arange(len(grid))), np.ones(len(grid), dtype=bool)
    band = band_through(estimate_in_user_units(terms, found), reading, analysis.df)
    return Prediction(grid, complete, band)


class Bins:
    """A discrete variable's levels, or up to `count` bins of a continuous one, of like weight."""

    def __init__(self, variable: Variable, sample: Block, count: int) -> None:
        self.variable = variable
        self.edges = np.empty(0)
        if variable.kind == "continuous":
            values = self._columns(sample)[:, 0]
            distinct = np.unique(values)
            if len(distinct) > count:
                cuts = quantiles(values, sample.weights, np.arange(1, count) / count)
                distinct = np.union1d(cuts, distinct[-1:])
            self.edges = distinct[:-1]
        self.count = len(variable.levels) if variable.kind != "continuous" else len(self.edges) + 1

    def _columns(self, block: Block) -> Floats:
        return np.asarray(getattr(block, self.variable.role)[:, self.variable.columns])

    def codes(self, block: Block) -> Integers:
        columns = self._columns(block)
        if self.variable.kind == "continuous":
            return np.searchsorted(self.edges, columns[:, 0])
        return columns[:, 0].astype(int) if self.variable.kind == "binary" else columns.argmax(1)

    def means(self, block: Block, values: Floats) -> Floats:
        """The weighted mean of the values in each bin; NaN in an empty one."""
        total = partial(np.bincount, self.codes(block), minlength=self.count)
        with np.errstate(invalid="ignore"):
            return np.asarray(total(block.weights * values) / total(block.weights))

    def positions(self, sample: Block) -> Floats:
        """Each bin's place on an axis: its mean in the user's units, or its level's number."""
        if self.variable.kind != "continuous":
            return np.arange(self.count, dtype=float)
        means = self.means(sample, self._columns(sample)[:, 0])
        return self.variable.center + self.variable.scale * means


def binned_effects(analysis: Analysis, term: Term, bins: Bins, alpha: float) -> pd.DataFrame:
    """The debiased average effect among the rows of each bin."""
    estimand = Estimand((term,), analysis.rows, Grouping(bins.count, bins.codes, True))
    return effects_table((term,), analysis.estimate(estimand).effects, alpha, analysis.df)
