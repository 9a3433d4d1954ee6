"""The dose response: f at a set treatment, averaged over the rows, or against a reference dose."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.data.naming import Named, names_of
from npivo.data.options import check_choice, check_flag
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.bands import Band, BoundedBand, RatioBand, WaldBand
from npivo.inference.curves import band_through, choose_knots, estimate_in_user_units
from npivo.inference.doses import columns_in, curve_estimand, default_table, dose_terms, dose_values
from npivo.inference.estimands import Estimate, route_of
from npivo.inference.groups import Split
from npivo.inference.intervals import critical_value
from npivo.inference.prediction import Prediction
from npivo.inference.questions import choose_treatment, warn_if_far
from npivo.inference.terms import Setting, Term, contrast_term
from npivo.spelling import Spelling, as_code


@dataclass(frozen=True)
class DoseRequest:
    """The arguments of `Results.dose_response`."""

    at: Any = None
    by: Any = None
    treatment: str | None = None
    slope: bool = False
    reference: Any = None
    scale: str = "difference"


class Response:
    """A checked request. Its estimates are in the user's units."""

    def __init__(
        self, analysis: Analysis, request: DoseRequest, any_treatment: bool = False
    ) -> None:
        """With `any_treatment`, the first serves where none is named."""
        self.analysis, self.request, self.slope = analysis, request, request.slope
        self.dose = dose = _treatment(analysis, request, any_treatment)
        self.ratio = check_choice("scale", request.scale, ("difference", "ratio")) == "ratio"
        if check_flag("slope", self.slope) and dose.variable.kind != "continuous":
            raise NpivoError(
                f"{dose.name!r} is {dose.variable.kind}, so its dose response has no slope; ",
                Spelling("avg_comparisons()", "average_comparisons()"),
                " contrasts its levels.",
            )
        self.doses = dose_values(analysis, dose, request.at)
        self.complete = self.doses.notna().to_numpy()
        if not self.complete.any():
            raise NpivoError(f"at holds no value of {dose.name!r}.")
        self.encoded, self.reference = dose.encode(self.doses[self.complete]), self._reference()
        warn_if_far([(dose.variable, self.with_reference(self.encoded))])
        self.knots, self.reading = choose_knots(self.encoded)
        self._levels: dict[tuple[bytes, bool], Estimate] = {}

    def _reference(self) -> Floats | None:
        reference = self.request.reference
        if reference is None:
            if self.ratio:
                raise NpivoError('scale="ratio" needs a reference dose, as in reference=0.')
            return None
        if self.slope:
            raise NpivoError("A slope is the same against any reference; leave one of them out.")
        if np.size(reference) != 1:
            raise NpivoError(
                f"reference must be one dose of {self.dose.name!r}; got ", as_code(reference), "."
            )
        return self.dose.encode(np.ravel(reference)[0] if np.ndim(reference) else reference)

    def with_reference(self, encoded: Floats) -> Floats:
        return encoded if self.reference is None else np.vstack([encoded, self.reference])

    @property
    def origin(self) -> float:
        """From which a ratio measures the outcome: a binary one's lower value."""
        return (self.analysis.schema.y.two_values or (0.0,))[0]

    def against_reference(self, values: Floats) -> Floats:
        """The last of the values is at the reference."""
        values, base = values[..., :-1] - self.origin, values[..., -1:] - self.origin
        return values / base if self.ratio else values - base

    @cached_property
    def split(self) -> Split:
        return self.analysis.live.split(self.request.by)

    def level_terms(self, knots: Floats) -> tuple[Term, ...]:
        terms = dose_terms(self.analysis.schema, self.dose.variable, knots, self.slope)
        if not self.slope:
            return terms
        factors = self.dose.term_slopes(knots)
        if (steep := ~np.isfinite(factors)).any():
            raise NpivoError(
                f"{self.dose.variable.name!r} has no slope where {self.dose.name!r} is "
                f"{self.dose.decode(knots[steep])[0]:g}; give other doses with at=."
            )
        pairs = zip(terms, factors, strict=True)
        return tuple(replace(term, scale=term.scale * factor) for term, factor in pairs)

    @property
    def terms(self) -> tuple[Term, ...]:
        """At the knots, less the reference's level where there is one."""
        if self.reference is None:
            return self.level_terms(self.knots)
        schema, variable = self.analysis.schema, self.dose.variable
        low = Setting(variable, self.reference[0])
        highs = (Setting(variable, knot) for knot in self.knots)
        return tuple(contrast_term(schema, self.dose.name, low, high, "") for high in highs)

    def levels(self, knots: Floats, weak: bool = False) -> Estimate:
        """The curve or its slope, with no regard for the reference. See `Estimand.weak`."""
        key = knots.tobytes(), weak or (knots.tobytes(), True) in self._levels
        if key not in self._levels:
            terms, request = self.level_terms(knots), self.request
            if request.at is None and request.by is None and np.array_equal(knots, self.knots):
                table = default_table(self.analysis, self.dose.variable, self.slope)
                assert table.own_variance is not None
                found = estimate_in_user_units(terms, Estimate(table.averages, table.own_variance))
            else:
                found = self._estimate(terms, weak)
            self._levels[key] = found
        return self._levels[key]

    def _estimate(self, terms: tuple[Term, ...], weak: bool = True) -> Estimate:
        live = self.analysis.live
        estimand = replace(curve_estimand(live, terms, self.split), weak=weak)
        return estimate_in_user_units(terms, live.estimate(estimand))

    def band(self) -> WaldBand:
        df = self.analysis.df
        if self.reference is None:
            return band_through(self.levels(self.knots), self.reading, df)
        if not self.ratio:
            return self._differences()
        ratios, bases = self._ratios()
        band = band_through(ratios, self.reading, df, weak=True)
        assert band.weakness is not None
        if band.weakness[:, 1].max() * critical_value(0.05, band.df) ** 2 >= 1:
            warn(
                f"The mean of {self.analysis.schema.y.name!r} at the reference dose cannot be told "
                "from 0, so the ratio's intervals are unbounded. Report the difference."
            )
        debiased = route_of(self.analysis.schema, self.terms[0], self.split.grouping) == "debiased"
        differences = self._differences() if debiased else None
        bases = self.reading.read(bases[:, None], len(self.knots))[:, 0]
        return RatioBand(**vars(band), differences=differences, bases=bases)

    def _differences(self) -> WaldBand:
        return band_through(self._estimate(self.terms), self.reading, self.analysis.df, weak=True)

    def _ratios(self) -> tuple[Estimate, Floats]:
        """Also their denominators."""
        knots, places = np.unique(self.with_reference(self.knots), axis=0, return_inverse=True)
        levels, places = self.levels(knots).effects, places.ravel()
        starts = np.arange(0, len(levels.estimates), len(knots))[:, None]
        above, below = (starts + places[:-1]).ravel(), starts.repeat(len(self.knots)) + places[-1]
        base, y = levels.estimates[below] - self.origin, self.analysis.schema.y
        if y.two_values and base.min() <= 0:
            raise NpivoError(
                f"The estimated risk of {y.name!r} at the reference dose is not above 0, so there "
                "is no ratio to it. Report the difference, or take another reference."
            )
        ratios, own = (levels.estimates[above] - self.origin) / base, np.eye(len(levels.estimates))
        denominators = own[below] / base[:, None]
        gradients = own[above] / base[:, None] - ratios[:, None] * denominators
        spread = denominators @ levels.covariance
        weakness = np.column_stack([np.sum(spread * each, 1) for each in (gradients, denominators)])
        df = None if levels.df is None else levels.df[above]
        found = Effects(ratios, gradients @ levels.covariance @ gradients.T, weakness, df)
        return Estimate(found, np.zeros(len(self.knots))), base

    def prediction(self, band: Band) -> Prediction:
        """With its index, and within the range of a risk."""
        if (risks := self.analysis.schema.y.two_values) and not self.slope:
            if self.reference is not None:
                gap = risks[1] - risks[0]
                risks = (0.0, np.inf) if self.ratio else (-gap, gap)
            band = BoundedBand(band, *risks)
        doses, labels = self.doses, None if self.request.by is None else self.split.labels
        if labels is None:
            return Prediction(doses.index, self.complete, band)
        levels = [labels.get_level_values(n).repeat(len(doses)) for n in range(labels.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, pd.concat([doses] * len(labels))])
        return Prediction(index, np.tile(self.complete, len(labels)), band)


def _treatment(analysis: Analysis, request: DoseRequest, any_treatment: bool) -> Named:
    """A frame may name it by its term or its column. A series keeps its name through `np.log`."""
    encoder, name = analysis.dataset.encoder, request.treatment
    choices = names_of(encoder, analysis.schema.treatments)
    columns = [each for each in choices if each in columns_in(request.at)]
    if name is None:
        terms = [each.name for each in analysis.schema.treatments]
        found = columns or [each for each in terms if each == getattr(request.at, "name", None)]
        if len({choices[each].name for each in found}) == 1:
            name = found[0]
        elif any_treatment:
            name = terms[0]
    return choose_treatment(encoder, name)
