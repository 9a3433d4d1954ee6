"""Many averages at once, against the same averages one at a time."""

import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.inference.averages import average
from npivo.inference.doses import dose_terms
from npivo.inference.terms import Setting, contrast_term, slope_term
from npivo.inference.together import linearise_all

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")

ROWS = 900
FORMULAS = {
    "interaction": "y ~ o + [x ~ z]",
    "fixed effects": "y ~ o + linear(C(unit)) + [x ~ z]",
    "two treatments": "y ~ o + [x + v ~ z + t]",
}


def draw():
    rng = np.random.default_rng(0)
    z, t, o, u, e = rng.normal(size=(5, ROWS))
    x, v = z + u, t + e
    columns = {"y": np.sin(x) * (1 + o) + x * v + u, "x": x, "v": v, "z": z, "t": t, "o": o}
    return pd.DataFrame(columns).assign(unit=np.arange(ROWS) // 15, third=np.arange(ROWS) % 3)


def contrasts(schema, doses):
    low, *highs = (Setting(schema.x[0], dose) for dose in doses)
    return tuple(contrast_term(schema, "x", low, high, "") for high in (low, *highs))


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_terms_at_set_doses_equal_each_one_alone(model, formula):
    analysis = model.from_formula(formula, draw()).fit()._analysis
    schema, block, doses = analysis.schema, analysis.rows.block, np.linspace(-3, 3, 5)[:, None]
    levels, slopes = (dose_terms(schema, schema.x[0], doses, slope) for slope in (False, True))
    along_o = [slope_term(schema, schema.x[0], (Setting(schema.o[0], each),)) for each in doses]
    terms = (*levels, *analysis.terms, *slopes, *along_o, *contrasts(schema, doses))
    weights = np.random.default_rng(0).uniform(size=(2, ROWS)) / ROWS
    totals, values = linearise_all(terms, analysis.curve, block, weights)
    for place, term in enumerate(terms):
        features, expected = term.linearise(analysis.curve, block)
        np.testing.assert_allclose(totals[:, place], weights @ features, atol=1e-9)
        np.testing.assert_allclose(values[:, place], expected, atol=1e-8)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_few_averages_give_the_errors_of_many(clustered, monkeypatch):
    data = draw()
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": data.unit}} if clustered else {}
    analysis = npivo.KernelIV.from_formula(FORMULAS["interaction"], data).fit(**settings)._analysis
    rows, grouping, _ = analysis.split(data.third)
    terms = contrasts(analysis.schema, np.linspace(-2, 2, 60)[:, None])
    dense = average(analysis.fit, rows, terms, grouping, similar=True)
    monkeypatch.setattr("npivo.inference.scoring._WEAK_TOGETHER", 50)
    found = average(analysis.fit, rows, terms, grouping, similar=True)
    for name in "estimates", "covariance", "weakness", *["df"] * clustered:
        np.testing.assert_allclose(getattr(found, name), getattr(dense, name), 1e-6, 1e-9)
