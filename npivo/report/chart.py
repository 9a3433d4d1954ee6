"""A plot as a plain value: two axes, and layers that are tables of numbers.

`drawing.py` draws it with matplotlib, and r_bridge/R/chart.R with R's base graphics.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY, LIGHT_GREY = "#444444", "#B3B3B3"
_MARGIN = 0.05  # of the data's range, which an axis adds at each end

LayerKind = Literal[
    "line",  # x, y: joined in the table's order
    "points",  # x, y
    "band",  # x, low, high: the area between
    "intervals",  # x, low, high: an upright stroke for each row
    "estimates",  # x, y, low, high: points with their intervals
    "steps",  # y, left, right: a level stroke for each row
    "horizontal",  # y: lines across the plot
    "vertical",  # x: lines as tall as the data
    "rug",  # x: marks on the axis, which do not widen it
]


@dataclass(frozen=True, eq=False)
class Layer:
    """The table's columns are those of its kind, in the user's units."""

    kind: LayerKind
    table: pd.DataFrame
    label: str
    colour: str = COLOURS[0]
    group: str = ""  # of `by`, or the variable that waves run along
    in_legend: bool = True
    width: float = 1.0
    opacity: float = 1.0
    dashes: Literal["solid", "dashed", "dotted"] = "solid"
    symbol: Literal["disc", "dot", "square", "up", "down"] = "disc"
    shift: float = 0.0  # along x, to stand beside the other layers at a level


@dataclass(frozen=True)
class Axis:
    """Dates are days since 1970, and levels are at 0, 1, 2 and so on."""

    title: str
    scale: Literal["linear", "whole", "log", "dates", "levels"] = "linear"
    ticks: tuple[float, ...] = ()  # none leaves them to the drawer
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Chart:
    """The y axis is linear or logarithmic, and has no ticks of its own."""

    x: Axis
    y: Axis
    layers: tuple[Layer, ...]


def table(**columns: Any) -> pd.DataFrame:
    return pd.DataFrame({name: np.array(each, float, ndmin=1) for name, each in columns.items()})


def percent(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def no_effect(value: float = 0.0) -> Layer:
    return Layer("horizontal", table(y=value), "No effect", LIGHT_GREY, in_legend=False, width=0.8)


def reaches(layers: Sequence[Layer], value: float) -> bool:
    """Whether the y axis of these layers would show the value."""
    columns = (each.table.filter(["y", "low", "high"]).to_numpy().ravel() for each in layers)
    heights = np.concatenate([*columns])
    heights = heights[np.isfinite(heights)]
    if not heights.size:
        return False
    margin = _MARGIN * np.ptp(heights)
    return bool(heights.min() - margin <= value <= heights.max() + margin)
