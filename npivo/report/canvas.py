"""The axes, colours and strokes that all plots share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.naming import Named
from npivo.inference.analysis import Analysis
from npivo.inference.prediction import Prediction
from npivo.rows.block import Block
from npivo.schema import level_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#444444"
_RUG_MARKS = 500


class Canvas:
    """Axes that are made at the first stroke, so that a refused request leaves no empty figure."""

    def __init__(self, ax: Axes | None, alpha: float) -> None:
        self._ax = ax
        self.level = f"{100 * (1 - alpha):g}%"
        self.alpha = alpha

    @property
    def ax(self) -> Axes:
        if self._ax is None:
            import matplotlib.pyplot as plt

            self._ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
            self._ax.spines[["top", "right"]].set_visible(False)
        return self._ax

    def limits(self, curve: Prediction) -> pd.DataFrame:
        band = curve.conf_int(self.alpha, uniform=True)
        return curve.summary_frame(self.alpha).assign(
            lower=band["lower"].to_numpy(), upper=band["upper"].to_numpy()
        )

    def curve(self, x: Floats, limits: pd.DataFrame, label: str, colour: str, keyed: bool) -> None:
        order = np.argsort(x)
        x, limits = x[order], limits.iloc[order]
        self.ax.plot(x, limits["mean"].to_numpy(), color=colour, linewidth=2, label=label)
        for low, high, opacity, name in (
            ("mean_ci_lower", "mean_ci_upper", 0.26, "pointwise interval"),
            ("lower", "upper", 0.13, "uniform band"),
        ):
            key = f"{self.level} {name}" if keyed else ""
            self.ax.fill_between(
                x, limits[low], limits[high], color=colour, alpha=opacity, linewidth=0, label=key
            )

    def levels(self, x: Floats, limits: pd.DataFrame, label: str, colour: str, keyed: bool) -> None:
        self.ax.plot(x, limits["mean"].to_numpy(), "o", color=colour, label=label, zorder=3)
        for low, high, width, name in (
            ("mean_ci_lower", "mean_ci_upper", 3, "pointwise interval"),
            ("lower", "upper", 1, "uniform band"),
        ):
            key = f"{self.level} {name}" if keyed else ""
            self.ax.vlines(x, limits[low], limits[high], colour, linewidth=width, label=key)

    def no_effect(self, value: float = 0.0) -> None:
        """Its line, where the axis reaches it."""
        low, high = self.ax.get_ylim()
        if low < value < high:
            self.ax.axhline(value, color="0.7", linewidth=0.8, zorder=0)

    def x_axis(self, analysis: Analysis, named: Named, levels: Iterable[Any] = ()) -> None:
        """The variable's name, with its levels or a rug of its values."""
        variable = named.variable
        self.ax.set_xlabel(literal(named.name))
        if variable.kind != "continuous":
            labels = [literal(level_label(level)) for level in list(levels) or variable.levels]
            tilt: dict[str, Any] = (
                {"rotation": 45, "ha": "right"} if len("".join(labels)) > 50 else {}
            )
            self.ax.set_xticks(range(len(labels)), labels, **tilt)
            self.ax.set_xlim(-0.5, len(labels) - 0.5)
            return
        if analysis.dataset.has_rows:
            self._rug(named, analysis.thinned(_RUG_MARKS))
        if variable.support and all(float(value).is_integer() for value in variable.support):
            self.ax.locator_params("x", integer=True)
        if variable.dated:  # Matplotlib also counts days since 1970
            self.ax.xaxis_date()

    def _rug(self, named: Named, block: Block) -> None:
        values = axis_values(named, getattr(block, named.variable.role)[:, named.variable.columns])
        low, high = self.ax.get_xlim()
        values = values[(values >= low) & (values <= high)]
        transform = self.ax.get_xaxis_transform()
        self.ax.vlines(values, 0, 0.025, GREY, alpha=0.3, linewidth=0.6, transform=transform)
        self.ax.set_xlim(low, high)

    def finish(self) -> Axes:
        """Add the legend in a strip above the data: over an interval, it would shorten it."""
        ax = self.ax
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
        return ax


def axis_values(named: Named, encoded: Floats) -> Floats:
    """Of a continuous variable. Dates are days since 1970."""
    values = named.variable.center + named.variable.scale * encoded[:, 0]
    return values if named.through is None else named.through.inverse(values)


def literal(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")
