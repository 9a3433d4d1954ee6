"""What `Results.sensitivity` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from npivo.data.naming import names_of
from npivo.data.options import check_choice, checks_keywords, choose
from npivo.errors import NpivoError
from npivo.inference.exclusion import Exclusion
from npivo.inference.prediction import Prediction
from npivo.inference.responses import DoseRequest, Response
from npivo.report.chart import (
    COLOURS,
    GREY,
    Axis,
    Chart,
    Layer,
    no_effect,
    percent,
    series,
    stacked,
    table,
)
from npivo.report.drawing import draw
from npivo.report.effect_plot import effect_title
from npivo.report.response_plot import response_chart
from npivo.report.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _BEYOND = 101, 1.15


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """What remains of a fit if the instruments also move the outcome directly, within a range.

    Examples
    --------
    >>> import npivo
    >>> card = npivo.datasets.load("card")
    >>> results = npivo.KernelIV.from_formula("lwage ~ exper + [educ ~ fatheduc]", card).fit()
    >>> doubted = results.sensitivity(direct_effect=(0, 0.01))
    >>> bool(doubted.conf_int().loc["educ", "lower"] < results.conf_int().loc["educ", "lower"])
    True
    >>> bool(doubted.breakdown["educ"] > 0.01)
    True
    """

    _exclusion: Exclusion
    alpha: float

    def __repr__(self) -> str:
        ranges = self._exclusion.named_ranges.items()
        given = "; ".join(f"{name} from {low:.4g} to {high:.4g}" for name, (low, high) in ranges)
        level = percent(self.alpha)
        return f"Direct effects: {given}\nUnion of {level} intervals:\n{self.summary_frame()}"

    @property
    def breakdown(self) -> pd.Series:
        """For each effect, the least direct effect at which its interval holds 0.

        It is 0 where the interval already does. With one instrument it has a sign. With several,
        it is the size that each would need, were all their signs against the finding.
        """
        exclusion = self._exclusion
        values = exclusion.effects.breakdown(exclusion.critical(self.alpha))
        return pd.Series(values, self._names, name="breakdown")

    @checks_keywords
    def conf_int(self, alpha: float | None = None) -> pd.DataFrame:
        """The limits `lower` and `upper` of the union of each effect's intervals."""
        exclusion = self._exclusion
        critical = exclusion.critical(self.alpha if alpha is None else alpha)
        limits = exclusion.effects.union(exclusion.ranges, critical)
        return pd.DataFrame(limits.T, self._names, ["lower", "upper"])

    def summary_frame(self) -> pd.DataFrame:
        """The `estimate` with no direct effect, the union's limits, and the `breakdown`."""
        estimates = pd.Series(self._exclusion.effects.estimates, self._names, name="estimate")
        return pd.concat([estimates, self.conf_int(), self.breakdown], axis=1)

    @checks_keywords
    def dose_response(
        self,
        at: Any = None,
        *,
        treatment: str | None = None,
        slope: bool = False,
        reference: Any = None,
    ) -> Prediction:
        """As `Results.dose_response`, with the union of its intervals and of its bands.

        The curve is that under the direct effects of the range that are nearest to 0.
        """
        request = DoseRequest(at, None, treatment, slope, reference)
        response = Response(self._exclusion.analysis, request)
        return response.prediction(self._exclusion.widened(response))

    @checks_keywords
    def plot(
        self,
        kind: str = "effect",
        *,
        treatment: str | None = None,
        at: Any = None,
        reference: Any = None,
        labels: Mapping[str, str] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw an effect against the direct effect, or the widened "response" or its "slope"."""
        return draw(self._chart(kind, treatment, at, reference, Wording.of(labels)), ax)

    @checks_keywords
    def plot_data(
        self,
        kind: str = "effect",
        *,
        treatment: str | None = None,
        at: Any = None,
        reference: Any = None,
    ) -> pd.DataFrame:
        """The numbers that `plot` draws, as in `Results.plot_data`."""
        return self._chart(kind, treatment, at, reference, Wording()).data

    def _chart(
        self, kind: str, treatment: str | None, at: Any, reference: Any, wording: Wording
    ) -> Chart:
        if check_choice("kind", kind, ("effect", "response", "slope")) == "effect":
            if at is not None or reference is not None:
                raise NpivoError("A plot of kind 'effect' takes no at= or reference=.")
            return self._effect_chart(self._names[0] if treatment is None else treatment, wording)
        request = DoseRequest(at, None, treatment, kind == "slope", reference)
        response = Response(self._exclusion.analysis, request, any_treatment=True)
        curve = response.prediction(self._exclusion.widened(response))
        return response_chart(response, curve, self.alpha, wording)

    @property
    def _names(self) -> list[str]:
        return [term.name for term in self._exclusion.analysis.terms]

    def _effect_chart(self, name: str, wording: Wording) -> Chart:
        exclusion, places = self._exclusion, {each: at for at, each in enumerate(self._names)}
        encoder = exclusion.analysis.dataset.encoder
        terms = names_of(encoder, encoder.schema.treatments)
        name = terms[name].name if name in terms and name not in places else name
        place, critical = choose(name, places, "effects"), exclusion.critical(self.alpha)
        effects, ranges, breakdown = exclusion.effects, exclusion.ranges, self.breakdown[name]
        outcome, (instrument, *others) = exclusion.analysis.schema.y.name, exclusion.named_ranges
        if others:
            x, given = np.linspace(0, 2, _POINTS), np.array([0.0, 1.0])
            lower, upper = np.transpose([effects.union(t * ranges, critical)[:, place] for t in x])
            mean = np.full(len(x), effects.estimates[place])
            column, axis = "multiple", "Multiple of the direct effects' ranges"
        else:
            given = ranges[:, 0]
            shown = np.r_[0, given, breakdown if np.isfinite(breakdown) else 0]
            x = np.linspace(_BEYOND * shown.min(), _BEYOND * shown.max(), _POINTS)
            each = (effects.at(np.full((len(places), 1), t), critical)[:, place] for t in x)
            mean, lower, upper = np.transpose(list(each))
            column = "direct_effect"
            axis = f"Direct effect of {wording.name(instrument)} on {wording.name(outcome)}"
        band = table(x=x, low=lower, high=upper)
        layers = [
            Layer("line", table(x=x, y=mean), "Estimate", width=2),
            Layer("band", band, f"{percent(self.alpha)} interval", opacity=0.26),
            no_effect(),
            Layer("vertical", table(x=given), "The range given", GREY, width=0.8),
        ]
        if not others and np.isfinite(breakdown):
            label = f"Breakdown, {breakdown:.3g}"
            layers.append(Layer("points", table(x=breakdown, y=0), label, COLOURS[1]))
        data = stacked(
            [series("effect", x=x, estimate=mean, conf_low=lower, conf_high=upper)], column
        )
        title = effect_title(exclusion.analysis, name, wording)
        return Chart(Axis(axis), Axis(title), tuple(layers), data)
