"""A chart on matplotlib's axes. No global setting changes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from npivo.report.chart import Axis, Chart, Layer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = {"disc": ("o", 6), "dot": ("o", 4), "square": ("s", 6), "up": ("^", 6), "down": ("v", 6)}
_LEVEL_LETTERS = 50  # that fit side by side under the axis


def draw(chart: Chart, ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    _y_axis(ax, chart.y)
    for layer in chart.layers:
        _layer(ax, layer)
    _x_axis(ax, chart.x)
    _legend(ax)
    return ax


def _layer(ax: Axes, layer: Layer) -> None:
    column = {name: values.to_numpy() for name, values in layer.table.items()}
    x, label = column.get("x", np.empty(0)) + layer.shift, _literal(layer.label)
    # A legend leaves out the labels that start with an underscore.
    label = " " + label if label.startswith("_") else label
    paint: dict[str, Any] = {"color": layer.colour, "alpha": layer.opacity}
    paint["label"] = label if layer.in_legend else ""
    stroke: dict[str, Any] = paint | {"linewidth": layer.width, "linestyle": layer.dashes}
    marker, size = _MARKERS[layer.symbol]
    match layer.kind:
        case "line":
            ax.plot(x, column["y"], **stroke)
        case "points":
            ax.plot(x, column["y"], marker, markersize=size, zorder=3, **paint)
        case "band":
            ax.fill_between(x, column["low"], column["high"], linewidth=0, **paint)
        case "intervals":
            ax.vlines(x, column["low"], column["high"], **stroke)
        case "estimates":
            arms = np.abs([column["low"], column["high"]] - column["y"])
            ax.errorbar(x, column["y"], arms, fmt=marker, ms=size, lw=layer.width, **paint)
        case "steps":
            ax.hlines(column["y"], column["left"], column["right"], **stroke)
        case "horizontal":
            for y in column["y"]:
                ax.axhline(y, zorder=2 if layer.in_legend else 0, **stroke)
        case "vertical":
            ax.vlines(x, *ax.get_ylim(), **stroke)
        case "rug":
            low, high = ax.get_xlim()
            shown = x[(x >= low) & (x <= high)]
            ax.vlines(shown, 0, 0.025, transform=ax.get_xaxis_transform(), **stroke)
            ax.set_xlim(low, high)


def _x_axis(ax: Axes, axis: Axis) -> None:
    ax.set_xlabel(_literal(axis.title))
    match axis.scale:
        case "log":
            ax.set_xscale("log")
            ax.set_xticks([], minor=True)
        case "whole":
            ax.locator_params("x", integer=True)
        case "dates":  # matplotlib also counts days since 1970
            ax.xaxis_date()
        case "levels":
            ax.set_xlim(-0.5, len(axis.ticks) - 0.5)
    if axis.ticks:
        crowded = len("".join(axis.labels)) > _LEVEL_LETTERS
        tilt: dict[str, Any] = {"rotation": 45, "ha": "right"} if crowded else {}
        ax.set_xticks(axis.ticks, [_literal(label) for label in axis.labels], **tilt)


def _y_axis(ax: Axes, axis: Axis) -> None:
    ax.set_ylabel(_literal(axis.title))
    if axis.scale == "log":
        from matplotlib.ticker import LogLocator

        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")


def _legend(ax: Axes) -> None:
    """In a strip above the data: over an interval, it would shorten it."""
    for columns in (2, 1):
        legend = ax.legend(loc="upper center", ncols=columns, fontsize="small", frameon=False)
        box = legend.get_window_extent().transformed(ax.transAxes.inverted())
        if box.width <= 1:
            break
    strip = min(1 - box.y0, 0.5)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    top = low + (high - low) / (1 - strip)
    ax.set_ylim(top=scale.inverted().transform(np.array([top]))[0], auto=None)


def _literal(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")
