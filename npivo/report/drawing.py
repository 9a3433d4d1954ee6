"""A chart on matplotlib's axes. No global setting changes."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from npivo.report.chart import GREY, Axis, Chart, Layer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis as DrawnAxis
    from matplotlib.legend import Legend

_MARKERS = {
    "disc": ("o", 6),
    "ring": ("o", 7),
    "dot": ("o", 4),
    "square": ("s", 6),
    "up": ("^", 6),
    "down": ("v", 6),
}
_LETTER = 0.56  # a letter's mean width, over the font's size
_OVERHANG = 1.25  # how much longer than its axis a title may be
_LEVEL_LINES = 3  # onto which a level's label may be broken
_KEY_COLUMNS = 6


def draw(chart: Chart, ax: Axes | None) -> Axes:
    own_figure = ax is None
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    # The scales come first, since the rug and upright lines read the limits.
    if chart.x.scale == "log":
        ax.set_xscale("log")
    if chart.y.scale == "log":
        ax.set_yscale("log")
    for layer in chart.layers:
        _layer(ax, layer)
    _x_axis(ax, chart.x)
    _y_axis(ax, chart.y)
    _legend(ax, chart, own_figure)
    return ax


def _layer(ax: Axes, layer: Layer) -> None:
    column = {name: values.to_numpy() for name, values in layer.table.items()}
    x = column.get("x", np.empty(0)) + layer.shift
    paint: dict[str, Any] = {"color": layer.colour, "alpha": layer.opacity}
    paint["label"] = _key(layer) if layer.in_legend else ""
    stroke: dict[str, Any] = paint | {"linewidth": layer.width, "linestyle": layer.dashes}
    marker, size = _MARKERS[layer.symbol]
    mark: dict[str, Any] = paint | {"markersize": size, "zorder": 3}
    if layer.symbol == "ring":
        mark |= {"markerfacecolor": "white", "markeredgewidth": 1.6}
    match layer.kind:
        case "line":
            ax.plot(x, column["y"], **stroke)
        case "points":
            ax.plot(x, column["y"], marker, **mark)
        case "band":
            ax.fill_between(x, column["low"], column["high"], linewidth=0, **paint)
        case "intervals":
            ax.vlines(x, column["low"], column["high"], **stroke)
        case "estimates":
            arms = np.abs([column["low"], column["high"]] - column["y"])
            ax.errorbar(x, column["y"], arms, fmt=marker, lw=layer.width, **mark)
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
    ax.set_xlabel(_title(ax.xaxis, axis.title, ax.bbox.width))
    if axis.scale == "dates":  # matplotlib also counts days since 1970
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        _numbers(ax.xaxis, axis)
    if axis.scale == "levels":
        ax.set_xlim(-0.5, len(axis.ticks) - 0.5)
    if axis.ticks:
        _own_ticks(ax, axis)


def _y_axis(ax: Axes, axis: Axis) -> None:
    ax.set_ylabel(_title(ax.yaxis, axis.title, ax.bbox.height))
    _numbers(ax.yaxis, axis)


def _points(ax: Axes, pixels: float) -> float:
    return 72 * pixels / ax.figure.dpi


def _title(drawn: DrawnAxis, title: str, pixels: float) -> str:
    letters = _points(drawn.axes, pixels) / (_LETTER * float(drawn.label.get_fontsize()))
    lines = math.ceil(len(title) / max(_OVERHANG * letters, 20))
    even = len(title) // lines + 6 if lines > 1 else len(title) + 1
    return _literal(textwrap.fill(title, even, break_long_words=False))


def _numbers(drawn: DrawnAxis, axis: Axis) -> None:
    """Written out, with no offset or power of ten in a corner for the reader to apply."""
    from matplotlib import ticker

    low, high = sorted(drawn.get_view_interval())
    round_steps = [1, 2, 5, 10]
    if axis.scale == "log":
        if high < 8 * low:
            drawn.set_major_locator(ticker.MaxNLocator(7, steps=round_steps))
        else:
            drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        drawn.set_minor_locator(ticker.NullLocator())
    elif axis.scale == "whole":
        drawn.set_major_locator(ticker.MaxNLocator("auto", steps=round_steps, integer=True))
    # Under 10,000 there is no comma, so that years read as years.
    if (large := max(-low, high) >= 1e4) or axis.scale == "log":
        drawn.set_major_formatter("{x:,.12g}" if large else "{x:.12g}")
    elif isinstance(formatter := drawn.get_major_formatter(), ticker.ScalarFormatter):
        formatter.set_useOffset(False)


def _own_ticks(ax: Axes, axis: Axis) -> None:
    """Every label shows: on several lines where that is enough, or else turned."""
    ax.set_xticks(axis.ticks)
    size = float(ax.get_xticklabels()[0].get_fontsize())
    room = _points(ax, ax.bbox.width) / len(axis.ticks)
    style: dict[str, Any]
    for shrunk in size, 0.85 * size:
        letters = max(int(room / (_LETTER * shrunk)) - 1, 1)
        lines = [textwrap.wrap(each, letters, break_long_words=False) for each in axis.labels]
        if all(len(own) <= _LEVEL_LINES and all(len(n) <= letters for n in own) for own in lines):
            labels, style = ["\n".join(own) for own in lines], {"fontsize": shrunk}
            break
    else:
        labels, style = list(axis.labels), {"rotation": 90, "fontsize": min(shrunk, room)}
        if room > 1.6 * size:
            style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(axis.ticks, [_literal(label) for label in labels], **style)


def _legend(ax: Axes, chart: Chart, own_figure: bool) -> None:
    """Under the axis, in as few rows as fit, so that the panel is the data's."""
    from matplotlib.transforms import ScaledTranslation

    figure, had_one = ax.figure, ax.get_legend() is not None
    keyed = {_key(layer): layer for layer in chart.layers if layer.in_legend}
    found = zip(*ax.get_legend_handles_labels(), strict=True)
    # The chart's order, whatever the artists' types, with what the groups share last.
    places = {label: (each.grey_key, at) for at, (label, each) in enumerate(keyed.items())}
    ordered = sorted(found, key=lambda pair: places.get(pair[1], (False, -1)))
    grey = {label: _in_grey(layer) for label, layer in keyed.items() if layer.grey_key}
    handles, labels = zip(*((grey.get(label, own), label) for own, label in ordered), strict=True)
    depth = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) / figure.dpi
    under = ax.transAxes + ScaledTranslation(0, -depth, figure.dpi_scale_trans)
    # A layout engine has yet to widen the axes.
    room = (1.12 if own_figure else 1.25 if _is_managed(ax) else 1.05) * ax.bbox.width
    for columns in range(min(len(labels), _KEY_COLUMNS), 0, -1):
        legend = ax.legend(
            handles,
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=under,
            ncols=math.ceil(len(labels) / math.ceil(len(labels) / columns)),
            fontsize="small",
            frameon=False,
            columnspacing=1.2,
            handlelength=1.8,
            handletextpad=0.5,
            borderaxespad=0.3,
        )
        if legend.get_window_extent().width <= room:
            break
    if not had_one:
        _make_room(ax, legend, own_figure)


def _make_room(ax: Axes, legend: Legend, own_figure: bool) -> None:
    """A figure of our own grows. In the user's, with no layout engine, the axes give way."""
    figure: Any = ax.figure
    box = legend.get_window_extent()
    if own_figure:
        figure.set_figheight(3.6 + (ax.bbox.y0 - box.y0) / figure.dpi)
    elif not _is_managed(ax):
        left, bottom, width, height = ax.get_position().bounds
        needed = max(box.height, 4 - (box.y0 - figure.bbox.y0))
        taken = min(needed / figure.bbox.height, height / 2)
        ax.set_position((left, bottom + taken, width, height - taken))
        ax.set_in_layout(True)  # which setting a position turns off


def _is_managed(ax: Axes) -> bool:
    return ax.figure.figure.get_layout_engine() is not None


def _in_grey(layer: Layer) -> Any:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    if layer.kind == "band":
        return Patch(color=GREY, alpha=layer.opacity, linewidth=0)
    marker, size = _MARKERS[layer.symbol] if layer.kind == "estimates" else ("", 0)
    return Line2D([], [], color=GREY, linewidth=layer.width, marker=marker, markersize=size)


def _key(layer: Layer) -> str:
    """A legend leaves out the labels that start with an underscore."""
    return " " * layer.label.startswith("_") + _literal(layer.label)


def _literal(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")
