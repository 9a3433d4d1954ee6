"""The curves that a dose response is set beside: each one's label, and its values at some doses."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npivo.arrays import Floats
from npivo.default.uninstrumented import without_instruments
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.curves import choose_knots
from npivo.inference.doses import dose_terms
from npivo.inference.effects import in_user_units
from npivo.inference.estimands import Estimand, averages_of
from npivo.inference.responses import Response
from npivo.inference.terms import effect_terms
from npivo.schema import Variable

Rival = Callable[[Analysis, Variable, Floats, bool], tuple[str, Floats]]


def rival_of(response: Response, rival: Rival) -> tuple[str, Floats]:
    """On the response's doses, scale and reference."""
    dose, encoded = response.dose, response.with_reference(response.encoded)
    label, values = rival(response.analysis, dose.variable, encoded, response.slope)
    if response.reference is None:
        return label, values * dose.term_slopes(encoded) if response.slope else values
    return label, response.against_reference(values)


def linear_curve(
    analysis: Analysis, variable: Variable, encoded: Floats, slope: bool
) -> tuple[str, Floats]:
    """Linear 2SLS, which passes through the means of the treatment and the outcome."""
    benchmark, y = analysis.diagnostics.linear_2sls, analysis.schema.y
    if benchmark is None:
        raise NpivoError("Linear 2SLS is not identified on these data, so it cannot be drawn.")
    names = [term.name for term in analysis.terms]
    own = [names.index(term.name) for term in effect_terms(analysis.schema, variable)]
    coefficients = benchmark.estimates[own]
    if slope:
        return "Linear 2SLS", np.full(len(encoded), coefficients[0] * y.scale / variable.scale)
    if variable.kind != "continuous":
        sample = analysis.sample
        columns = getattr(sample, variable.role)[:, variable.columns]
        encoded = encoded - np.average(columns, axis=0, weights=sample.weights)
    return "Linear 2SLS", y.center + y.scale * (encoded[:, -len(own) :] @ coefficients)


def uninstrumented_curve(
    analysis: Analysis, variable: Variable, encoded: Floats, slope: bool
) -> tuple[str, Floats]:
    """The same kernels, fitted as if nothing confounded the treatment."""
    analysis = analysis.live
    fit = without_instruments(analysis.tuned)
    knots, reading = choose_knots(encoded)
    terms = dose_terms(analysis.schema, variable, knots, slope)
    estimand = Estimand(terms, analysis.rows, route="plug-in", similar=True)
    averages = averages_of(estimand, fit, lambda: np.zeros((len(fit.curve.coefficients),) * 2))
    weights = reading.weights(np.arange(len(encoded)), len(knots))
    label = "Without proxies" if analysis.schema.proximal else "Without instruments"
    return label, weights @ in_user_units(terms, averages).estimates
