"""A system's f as a `StoredCurve`."""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.constants import UNSEEN_SLOPE
from npivo.curve.idioms import inputs, squared_norm
from npivo.curve.nodes import Clip, LevelTable, Node, Stack
from npivo.curve.stored import StoredCurve
from npivo.instrumental.system import System


def stored_curve(
    system: System, columns: Node, coefficients: Floats, level_weights: Floats
) -> StoredCurve:
    """With the absorbed effects, and the variances that no choice of `columns` can speak of."""
    schema, effects = system.schema, system.effects
    encoded = Stack(tuple(inputs(schema, "x", "o")))
    ranges = np.array([(v.low, v.high) for v in (*schema.x, *schema.o) for _ in range(v.width)]).T
    variance = squared_norm(encoded - Clip(encoded, *ranges)) * UNSEEN_SLOPE**2
    variance += system.noise * system.learnt_freedom / system.count
    if len(effects.starts):
        columns -= LevelTable(effects.starts, effects.table[:, system.parts.curve])
        noise = system.noise / level_weights.clip(1e-12)[:, None]
        variance += LevelTable(effects.starts, noise, power=2)
    level = LevelTable(effects.starts, effects.table[:, -1:])
    return StoredCurve(columns, coefficients, level, variance)
