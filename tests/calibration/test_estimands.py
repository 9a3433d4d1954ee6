"""What is estimated follows from the data and the model alone."""

import numpy as np

import npivo
from tests.calibration.fits import distance, fit


def test_the_seed_does_not_choose_the_estimand_when_a_tenth_of_the_doses_are_zero():
    z, u, e = np.random.default_rng(1).normal(size=(3, 6000))
    x = np.maximum(z + u - np.quantile(z + u, 0.1), 0)
    data = {"z": z, "x": x, "y": 2 * np.tanh(x) + 0.5 * u + 0.5 * e}
    assert len({fit("y ~ [x ~ z]", data, seed=seed).estimand for seed in range(5)}) == 1


def test_an_instrument_as_a_factor_or_as_dummies_gives_one_answer():
    rng = np.random.default_rng(2)
    g, (u, e) = rng.integers(5, size=2000), rng.normal(size=(2, 2000))
    x = 0.6 * g + u
    data = {"g": g, "x": x, "y": np.exp(x / 2) + 0.5 * u + e}
    data |= {f"d{level}": 1 * (g == level) for level in range(1, 5)}
    factor, dummies = fit("y ~ [x ~ C(g)]", data), fit("y ~ [x ~ d1 + d2 + d3 + d4]", data)
    assert factor.estimand == dummies.estimand
    assert distance(factor, dummies) <= 0.25


def test_the_published_estimator_reports_its_own_effect_and_not_the_default_ones():
    card, formula = npivo.datasets.load("card"), "lwage ~ exper + black + [educ ~ nearc4]"
    published = npivo.Kernel2SLS.from_formula(formula, card).fit(lam=1e6, xi=1.0, rank=10)
    assert abs(published.params["educ"] - fit(formula, card).params["educ"]) > 1e-9
