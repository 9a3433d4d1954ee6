"""One of the model's variables as the x axis: its units, ticks, rug and column of the table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.naming import Named, by_column, by_term, names_of
from npivo.data.options import choose
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.report.chart import GREY, Axis, Chart, Layer, stacked, table
from npivo.report.wording import Wording
from npivo.schema import Variable, level_label

_RUG_MARKS = 500
_FEW_VALUES = 25  # whose rug would look like ticks


def in_own_units(analysis: Analysis, variable: Variable) -> Named:
    """By its column, or by its term where that cannot be undone."""
    try:
        return by_column(analysis.dataset.encoder, variable)
    except NpivoError:
        return by_term(analysis.dataset.encoder, variable)


def named_for_axis(
    analysis: Analysis, name: object, variables: Iterable[Variable], kind: str
) -> Named:
    """In the units of the name, which is a term's or its column's."""
    encoder = analysis.dataset.encoder
    variable = choose(name, names_of(encoder, variables), kind)
    return by_term(encoder, variable) if name == variable.name else in_own_units(analysis, variable)


@dataclass(frozen=True)
class VariableAxis:
    """`levels` are those that a discrete variable shows, if not all."""

    analysis: Analysis
    named: Named
    wording: Wording
    levels: Sequence[Any] = ()

    @property
    def continuous(self) -> bool:
        return self.named.variable.kind == "continuous"

    @property
    def spacing(self) -> float:
        """The least gap between its places, or 0 where they are many."""
        if not self.continuous:
            return 1.0
        support = self.named.variable.support
        few = 1 < len(support) <= _FEW_VALUES
        return float(np.abs(np.diff(self.of_term(support))).min()) if few else 0.0

    def of_term(self, values: Any) -> Floats:
        """The places of some of the term's values. Dates are days since 1970."""
        values, through = np.asarray(values, float), self.named.through
        return values if through is None else through.inverse(values)

    def of_encoded(self, encoded: Floats) -> Floats:
        variable = self.named.variable
        return self.of_term(variable.center + variable.scale * encoded[:, 0])

    def chart(self, y_title: str, layers: list[Layer], series: Sequence[pd.DataFrame]) -> Chart:
        """Each of the `series` has its places on this axis in `x`."""
        data = stacked(series, self.named.name, self._values)
        return Chart(self._axis(), Axis(y_title), (*layers, *self._rug()), data)

    @property
    def _levels(self) -> list[Any]:
        return list(self.levels) or list(self.named.variable.levels)

    def _values(self, places: pd.Series) -> Any:
        variable = self.named.variable
        if not self.continuous:
            levels, own = self._levels, self.wording.level_labels.get(variable.name, {})
            shown = [own.get(level_label(level), level) for level in levels]
            return pd.Categorical(places.map(dict(enumerate(shown))), list(dict.fromkeys(shown)))
        return pd.to_datetime(places, unit="D").dt.round("s") if variable.dated else places

    def _axis(self) -> Axis:
        variable, through, wording = self.named.variable, self.named.through, self.wording
        title = wording.name(self.named.name)
        if not self.continuous:
            labels = tuple(wording.level(variable.name, level) for level in self._levels)
            return Axis(title, "levels", tuple(range(len(labels))), labels)
        if through is not None:
            # Distances are then the model's, so that linear 2SLS is a line.
            return Axis(title, "log" if through.steps[0][0] == "log" else "linear")
        if variable.dated:
            return Axis(title, "dates")
        support, labelled = variable.support, wording.level_labels.get(variable.name, {})
        if support and all(level_label(value) in labelled for value in support):
            return Axis(title, "linear", support, tuple(labelled[level_label(v)] for v in support))
        whole = support and all(float(value).is_integer() for value in support)
        return Axis(title, "whole" if whole else "linear")

    def _rug(self) -> list[Layer]:
        variable = self.named.variable
        if self.spacing or not self.analysis.dataset.has_rows:
            return []
        encoded = getattr(self.analysis.thinned(_RUG_MARKS), variable.role)[:, variable.columns]
        rows = table(x=self.of_encoded(encoded))
        return [
            Layer("rug", rows, "Observed values", GREY, in_legend=False, width=0.6, opacity=0.3)
        ]
