"""Size and power in small simulations; benchmarks/inference_coverage.py has the long ones."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import npivo

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")

CHANCE = 0.001  # that a test of the right size fails one check
TESTS = "linearity", "heterogeneity", "exogeneity", "overidentification"


def draw(seed, false_nulls):
    z1, z2, o, shock, noise = np.random.default_rng(seed).normal(size=(5, 600))
    bend, varying, confounding, direct = (name in false_nulls for name in TESTS)
    x = 0.7 * z1 + 0.5 * z2 + 0.4 * o + 0.6 * shock
    y = x + bend * np.cos(x) + 0.5 * varying * x * o + np.sin(2 * o) + 0.4 * direct * z2
    y += 0.7 * confounding * shock + 0.7 * noise
    return pd.DataFrame({"y": y, "x": x, "z1": z1, "z2": z2, "o": o})


def fit(data, formula="y ~ o + [x ~ z1 + z2]"):
    return npivo.KernelIV.from_formula(formula, data).fit()


@cache
def pvalues(false_nulls, draws):
    fits = (fit(draw(seed, false_nulls)) for seed in range(draws))
    return pd.DataFrame(
        [{name: getattr(r, f"test_{name}")().pvalue for name in TESTS} for r in fits]
    )


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("false_nulls", [("linearity", "exogeneity"), ("heterogeneity",)])
def test_each_test_rejects_its_own_departure_and_no_other(name, false_nulls):
    draws = 30
    found = pvalues(false_nulls, draws)[name]
    assert found.notna().all()
    if name in false_nulls:
        assert (found < 0.05).mean() > 0.8
    else:
        assert (found < 0.05).sum() <= binom.ppf(1 - CHANCE, draws, 0.05)
        assert (found < 0.5).sum() >= binom.ppf(CHANCE, draws, 0.5)


def test_an_invalid_instrument_is_found():
    assert (pvalues(("overidentification",), 3)["overidentification"] < 0.01).all()


@pytest.mark.parametrize(
    ("formula", "name", "reason"),
    [
        ("y ~ [x ~ z1]", "heterogeneity", "no covariates"),
        ("y ~ [x ~ z1]", "overidentification", "needs more instruments"),
        ("y ~ [x ~ offered]", "linearity", "too few values"),
        ("y ~ [treated ~ z1]", "linearity", "continuous"),
    ],
)
def test_a_test_that_the_data_cannot_support_says_why(formula, name, reason):
    data = draw(0, ()).eval("offered = z1 > 0").eval("treated = x > 0")
    test = getattr(fit(data, formula), f"test_{name}")()
    assert np.isnan(test.pvalue)
    assert reason in repr(test)
