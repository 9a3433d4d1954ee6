"""Where f can only be a line, or is one, `KernelIV` is linear 2SLS."""

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS

import npivo


def both(data, covariates="", **settings):
    linear = IV2SLS.from_formula(f"y ~ 1 + {covariates} [x ~ z]", data).fit(debiased=True)
    results = npivo.KernelIV.from_formula(f"y ~ {covariates} [x ~ z]", data).fit(**settings)
    gap = abs(results.params["x"] - linear.params["x"]) / linear.std_errors["x"]
    return gap, results.bse["x"] / linear.std_errors["x"]


@pytest.mark.parametrize("pilot", [True, False])
def test_a_binary_treatment_and_instrument_give_the_wald_ratio(pilot):
    t, u, e = np.random.default_rng(0).normal(size=(3, 4000))
    z = 1.0 * (t > 0)
    x = 1.0 * (1.5 * z + u > 0.7)
    gap, ratio = both(pd.DataFrame({"z": z, "x": x, "y": x + u + e * (1 + z)}), pilot=pilot)
    assert gap < 0.01
    assert ratio == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("estimand", ["average", "weighted"])
def test_a_linear_gaussian_model_gives_the_estimate_and_the_error_of_2sls(estimand):
    z, o, u, v, e = np.random.default_rng(0).normal(size=(5, 20_000))
    x = z + 0.5 * o + u + v
    data = pd.DataFrame({"z": z + o / 2, "o": o, "x": x, "y": 2 * x - o + u + e})
    gap, ratio = both(data, "o +", estimand=estimand)
    assert gap < 0.1
    assert ratio == pytest.approx(1, abs=0.05)
