"""From encoded rows to the values that the kernels and the linear controls see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import TYPICAL_LENGTHSCALE
from npivo.curve.nodes import Node
from npivo.rows.block import Block
from npivo.schema import Schema, Variable


@dataclass(frozen=True)
class UnitMap:
    """shift + scale * encoded columns, for the variables of one role."""

    shift: Floats
    scale: Floats
    spread: Floats  # a typical deviation from the centre, after the map

    def __call__(self, encoded: Floats) -> Floats:
        return self.shift + self.scale * encoded

    def of_node(self, encoded: Node) -> Node:
        return encoded * self.scale + self.shift

    @property
    def usual_distance(self) -> Floats:
        """By column, lengthscales near the typical distance between two rows."""
        return TYPICAL_LENGTHSCALE * np.sqrt(len(self.spread)) * self.spread

    @classmethod
    def of(cls, variables: tuple[Variable, ...], rescale: bool) -> UnitMap:
        columns = [_column_map(each, rescale) for each in variables for _ in range(each.width)]
        shift, scale, encoded_spread = np.reshape(columns, (-1, 3)).T.copy()
        return cls(shift, scale, np.abs(scale) * encoded_spread)


def _column_map(variable: Variable, rescale: bool) -> tuple[float, float, float]:
    if variable.kind == "continuous":
        if not rescale:
            return variable.center, variable.scale, 1.0
        span = variable.high - variable.low
        return -variable.low / span, 1 / span, 1.0
    numbers = [float(level) for level in variable.levels if not isinstance(level, str)]
    if variable.kind == "binary" and len(numbers) == 2 and not rescale:
        return numbers[0], numbers[1] - numbers[0], 0.5
    return 0.0, 1.0, 0.5


@dataclass(frozen=True)
class Units:
    """The unit cube and a centred outcome, or the user's own units.

    Both stages are linear in the outcome, so its scale never matters; its level does.
    """

    x: UnitMap
    z: UnitMap
    o: UnitMap
    level: float  # added to the encoded outcome
    has_controls: bool  # they bring an intercept with them, or their coding would change the fit

    @classmethod
    def of(cls, schema: Schema, rescale: bool) -> Units:
        return cls(
            UnitMap.of(schema.x, rescale),
            UnitMap.of(schema.z, rescale),
            UnitMap.of(schema.o, rescale),
            0.0 if rescale else schema.y.center / schema.y.scale,
            bool(schema.linear + schema.absorbed),
        )

    def controls(self, block: Block) -> Floats:
        """An intercept and the linear controls, other than the absorbed factors."""
        return np.hstack([np.ones((len(block), int(self.has_controls))), block.linear])
