"""A plot as a plain value: two axes, and layers that are tables of numbers.

`drawing.py` draws it with matplotlib, r_bridge/R/chart.R with R's base graphics, and
r_bridge/R/autoplot.R with ggplot2.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from npivo.arrays import Floats

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY, LIGHT_GREY = "#444444", "#B3B3B3"
_MARGIN = 0.05  # of the data's range, which an axis adds at each end
_FIGURES = ("estimate", "std_error", "conf_low", "conf_high", "band_low", "band_high", "nobs")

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
    grey_key: bool = False  # its entry in the legend stands for every group's
    width: float = 1.0
    opacity: float = 1.0
    dashes: Literal["solid", "dashed", "dotted"] = "solid"
    symbol: Literal["disc", "ring", "dot", "square", "up", "down"] = "disc"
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
    """The y axis is linear or logarithmic, and has no ticks of its own.

    `data` is what `plot_data` returns: see `stacked`.
    """

    x: Axis
    y: Axis
    layers: tuple[Layer, ...]
    data: pd.DataFrame = field(default_factory=pd.DataFrame)


def table(**columns: Any) -> pd.DataFrame:
    return pd.DataFrame({name: np.array(each, float, ndmin=1) for name, each in columns.items()})


def series(name: str, groups: Mapping[Any, Any] | None = None, /, **columns: Any) -> pd.DataFrame:
    """Some rows of a chart's data: their groups, any places `x`, and their figures."""
    rows = table(**columns)
    for place, (key, values) in enumerate((groups or {}).items()):
        rows.insert(place, f"by {key}", values)
    # Other series have no group, and a gap would turn whole numbers into floats.
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("integer"), "Int64"))
    return rows.assign(series=name)


def stacked(
    parts: Sequence[pd.DataFrame], name: str = "x", values: Callable[[pd.Series], Any] = pd.Series
) -> pd.DataFrame:
    """Several series as one table, whose column `name` has the `values` at their places."""
    rows = pd.concat(parts, ignore_index=True)
    figures = {each: rows[each] for each in _FIGURES if each in rows}
    if "nobs" in figures:
        figures["nobs"] = figures["nobs"].astype("Int64")
    keys = [(each[3:], rows[each]) for each in rows.columns if each.startswith("by ")]
    columns = {"series": rows["series"]}
    for key, column in keys + ([(name, values(rows["x"]))] if "x" in rows else []):
        while key in columns or key in figures:
            key += "_"
        columns[key] = column
    return pd.DataFrame(columns | figures)


def in_group(layer: Layer, group: str, place: int) -> Layer:
    """Once the colours run out, dashes and symbols tell the groups apart."""
    turn, colour = divmod(place, len(COLOURS))
    layer = replace(layer, group=group, colour=COLOURS[colour])
    if turn % 3 == 0 or layer.kind not in ("line", "points"):
        return layer
    if turn % 3 == 1:
        return replace(layer, dashes="dashed", symbol="square")
    return replace(layer, dashes="dotted", symbol="up")


def side_by_side(count: int) -> Floats:
    """The shifts that set so many layers around a level."""
    return (np.arange(count) - (count - 1) / 2) * min(0.2, 0.6 / count)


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
