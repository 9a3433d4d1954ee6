"""The default estimator through its public names, on data whose answer is known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, chi2

import npivo
from npivo import datasets

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")

CHANCE = 0.001  # that a correct estimator fails one check of a simulation


@cache
def fitted(name):
    data, truth = datasets.simulate(name, 1000, 7)
    return npivo.KernelIV.from_formula(datasets.formula(name), data).fit(), data, truth


@pytest.mark.parametrize(
    ("name", "treatment"), [("rough_x", "x1"), ("two_treatments", "x1"), ("two_treatments", "x2")]
)
def test_slopes_equal_differences(name, treatment):
    results, _, truth = fitted(name)
    rows, step = truth.head(50), 1e-4
    high, low = (
        results.predict(rows.assign(**{treatment: rows[treatment] + h})) for h in (step, -step)
    )
    slopes = results.slopes(rows, treatment=treatment).summary_frame()["mean"]
    assert_allclose(slopes, (high - low) / (2 * step), rtol=1e-3, atol=1e-3)


def test_a_bridge_functions_slopes_equal_differences():
    data, _ = datasets.simulate_proximal("cosine", 600)
    results = npivo.KernelProximal.from_formula(
        "y ~ [w1 + w2 ~ z1 + z2]", data, treatment="a"
    ).fit()
    rows, step = data.head(50), 1e-4
    high, low = (results.predict(rows.assign(a=rows["a"] + h)) for h in (step, -step))
    slopes = results.slopes(rows).summary_frame()["mean"]
    assert_allclose(slopes, (high - low) / (2 * step), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["rough_x", "rough_o", "two_treatments", "many_covariates"])
def test_the_curve_is_far_closer_than_any_plane(name):
    results, _, truth = fitted(name)
    plane = truth.filter(regex="^[xo]").assign(constant=1.0)
    left = truth["f"] - plane @ np.linalg.lstsq(plane, truth["f"], rcond=None)[0]
    assert np.mean((results.predict(truth) - truth["f"]) ** 2) < np.mean(left**2) / 3


def test_lengthscales_follow_the_anisotropy():
    rough_x, rough_o = (fitted(name)[0].lengthscales for name in ("rough_x", "rough_o"))
    assert rough_x["x1"] < rough_x["o1"]
    assert rough_o["o1"] < rough_o["x1"] / 2
    assert rough_o["o1"] < rough_x["o1"] / 2
    assert rough_x["x1"] < rough_o["x1"]


def test_irrelevant_covariates_are_switched_off():
    results, _, truth = fitted("many_covariates")
    lengthscales, irrelevant = results.lengthscales, [f"o{number}" for number in range(3, 11)]
    assert lengthscales[irrelevant].min() > 2 * lengthscales["o2"]
    shuffled = truth.assign(**{name: truth[name].to_numpy()[::-1] for name in irrelevant})
    assert (results.predict(shuffled) - results.predict(truth)).var() < 0.05 * truth["f"].var()


def test_cards_return_to_schooling():
    """Linear 2SLS gives 0.1315 (0.054), and least squares 0.075."""
    regions = " + ".join(f"reg66{number}" for number in range(2, 10))
    formula = (
        f"lwage ~ exper + expersq + black + smsa + south + smsa66 + {regions} + [educ ~ nearc4]"
    )
    results = npivo.KernelIV.from_formula(formula, datasets.load("card")).fit()
    assert abs(results.params["educ"] - 0.1315) < results.bse["educ"]
    assert 0.035 < results.bse["educ"] < 0.11
    assert "instrument-weighted" in results.estimand


def test_the_effect_of_a_401k():
    """A doubly robust estimate with flexible controls is 11.3 (1.6)."""
    formula = "nettfa ~ inc + age + marr + fsize + [p401k ~ e401k]"
    results = npivo.KernelIV.from_formula(formula, datasets.load("401k")).fit()
    assert abs(results.params["p401k"] - 11.3) < results.bse["p401k"] < 3


def confounded(rng, rows, clusters=None):
    """The average slope is 1 + exp(-1/2) / 2, since x is standard normal."""
    draws, g = rng.normal(size=(4, rows)), np.arange(rows) % (clusters or rows)
    z, o, shock, noise = (draws + rng.normal(size=(4, rows))[:, g]) / np.sqrt(2)
    x = (2 * z + o + 2 * shock) / 3
    y = x + np.sin(x) / 2 + np.cos(o) + 0.6 * shock + 0.5 * noise
    return pd.DataFrame({"y": y, "x": x, "z": z, "o": o, "g": g})


@pytest.mark.parametrize("clusters", [None, 60])
def test_effects_and_bands_cover(clusters):
    draws, doses = 40, np.linspace(-1.5, 1.5, 7)
    slope, curve = 1 + np.exp(-0.5) / 2, doses + np.sin(doses) / 2 + np.exp(-0.5)
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": "g"}} if clusters else {}
    ratios, bands = [], []
    for seed in range(draws):
        data = confounded(np.random.default_rng(seed), 600, clusters)
        results = npivo.KernelIV.from_formula("y ~ o + [x ~ z]", data).fit(**settings)
        ratios.append((results.params["x"] - slope) / results.bse["x"])
        band = results.dose_response(at=doses).conf_int(uniform=True)
        bands.append(((band["lower"] <= curve) & (curve <= band["upper"])).all())
    low, high = chi2.ppf([CHANCE, 1 - CHANCE], draws)
    assert low < np.sum(np.square(ratios)) < high
    assert sum(bands) >= binom.ppf(CHANCE, draws, 0.95)


def test_sampling_weights_undo_selection_on_the_outcome():
    rng = np.random.default_rng(0)
    data = confounded(rng, 12_000)
    chance = np.where(data["y"] > 0.6, 0.6, 0.1)
    data = data.assign(w=1 / chance)[rng.uniform(size=len(data)) < chance]

    def error_in_level(weights):
        results = npivo.KernelIV.from_formula("y ~ o + [x ~ z]", data, weights=weights).fit()
        found = results.dose_response(at=[0.0]).summary_frame().iloc[0]
        return abs(found["mean"] - np.exp(-0.5)) / found["mean_se"]

    assert error_in_level("w") < 3.3 < error_in_level(None)


def test_fixed_effects_remove_what_makes_an_instrument_invalid():
    rng = np.random.default_rng(0)
    data = confounded(rng, 2400, 400)
    data["y"] += 2 * data.groupby("g")["z"].transform("mean")
    results = npivo.KernelIV.from_formula("y ~ o + linear(C(g)) + [x ~ z]", data).fit()
    assert abs(results.params["x"] - 1 - np.exp(-0.5) / 2) < 3.3 * results.bse["x"] < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_a_dose_that_is_often_zero_does_not_take_the_confounding(seed):
    z, shock, noise = np.random.default_rng(seed).normal(size=(3, 2000))
    x, doses = np.maximum(0.6 * z + shock, 0), np.array([0, 0.1, 0.3, 1, 2])
    results = npivo.KernelIV(0.5 * x + 0.8 * shock + 0.6 * noise, x, z).fit()
    assert abs(results.params.iloc[0] - 0.5) < 3.3 * results.bse.iloc[0] < 0.5
    band = results.dose_response(at=doses).conf_int(alpha=CHANCE, uniform=True)
    assert ((band["lower"] < 0.5 * doses) & (0.5 * doses < band["upper"])).all()
