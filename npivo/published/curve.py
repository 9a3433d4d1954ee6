"""The published estimator's f, as a `StoredCurve`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.curve.idioms import inputs, kernel_at, row_sum
from npivo.curve.nodes import Constant, LevelTable, Stack
from npivo.curve.stored import StoredCurve
from npivo.published.settings import Settings
from npivo.published.units import Units
from npivo.rows.levels import LevelEffects
from npivo.schema import Schema


@dataclass(frozen=True)
class Expansion:
    """The sum over j and i of weights_ji k_X(x_j, x) k_O(o_i, o), plus the controls' part.

    A vector of weights is the diagonal of that matrix.
    """

    x: Floats  # in the kernels' units, as is o
    o: Floats
    weights: Floats
    slopes: Floats  # of `Units.controls`
    levels: LevelEffects  # one column

    def curve(self, schema: Schema, settings: Settings, units: Units) -> StoredCurve:
        x, o, linear = inputs(schema, "x", "o", "linear")
        along_x = kernel_at(units.x.of_node(x), settings.kernel_x, self.x)
        along_o = kernel_at(units.o.of_node(o), settings.kernel_o, self.o)
        if self.weights.ndim == 2:
            f = row_sum((along_x @ self.weights) * along_o)
        else:
            f = (along_x * along_o) @ self.weights
        if units.has_controls:
            f += Stack((Constant(1.0), linear)) @ self.slopes
        level = LevelTable(self.levels.starts, self.levels.table)
        return StoredCurve(f - units.level, np.ones(1), level, Constant(0.0))
