"""`fit(like=results)`, against fresh fits and known effects."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import npivo
from npivo import Kernel2SLS, KernelIV, KernelProximal, NpivoError
from npivo.default import index, pilot
from npivo.nuisance import means
from npivo.published import tuning

FORMULA = "y ~ a + b + [x ~ z]"
MODELS = {
    "KernelIV": lambda data: KernelIV.from_formula(FORMULA, data),
    "Kernel2SLS": lambda data: Kernel2SLS.from_formula(FORMULA, data),
    "KernelProximal": lambda data: KernelProximal.from_formula(
        "y ~ a + [w ~ v]", data, treatment="x"
    ),
}


def draw(rows=800, seed=0):
    a, b, z, u, e, v, w = np.random.default_rng(seed).normal(size=(7, rows))
    z += 1.5 * ((a > 0.3) & (b < 0.5))
    x = z + 0.3 * a + u
    columns = {"a": a, "b": b, "z": z, "x": x, "v": u + v / 2, "w": u + w / 2, "e": u + e / 2}
    return pd.DataFrame(columns | {"y": np.tanh(x) + np.sin(a) + u + e / 2})


@pytest.fixture(scope="module")
def first():
    return MODELS["KernelIV"](draw()).fit()


@pytest.mark.parametrize("name", MODELS)
def test_the_same_rows_give_the_same_fit_with_no_search(name, monkeypatch):
    model = MODELS[name](draw())
    fresh = model.fit()
    searches = [(index, "tune"), (pilot, "tune"), (tuning, "_search")]
    for module, search in searches + [(means, "tune")] * (name != "Kernel2SLS"):
        monkeypatch.setattr(module, search, lambda *_, **__: pytest.fail("tuned again"))
    again = model.fit(like=fresh)
    assert_allclose(again.params, fresh.params, rtol=1e-6)
    assert_allclose(again.bse, fresh.bse, rtol=1e-6)
    assert_allclose(again.fittedvalues, fresh.fittedvalues, atol=1e-6)


def test_a_bootstrap_spreads_as_the_standard_error_says(first):
    data = draw()
    resamples = (data.sample(frac=1, replace=True, random_state=seed) for seed in range(20))
    effects = [MODELS["KernelIV"](rows).fit(like=first).params["x"] for rows in resamples]
    assert np.std(effects, ddof=1) == pytest.approx(first.bse["x"], rel=0.5)
    assert np.mean(effects) == pytest.approx(first.params["x"], abs=first.bse["x"])


def test_a_second_outcome_gets_its_own_surface_in_the_covariates(first):
    """Only this outcome has the rule that the instrument follows."""
    data = draw().eval("placebo = 4 * ((a > 0.3) & (b < 0.5)) + e")
    results = KernelIV.from_formula("placebo ~ a + b + [x ~ z]", data).fit(like=first)
    lower, upper = results.conf_int().loc["x"]
    assert -0.2 < lower < 0 < upper < 0.2


def test_a_loaded_fit_lends_to_more_rows_in_dask(first):
    data, loaded = draw(3000, 1), npivo.Results.from_bytes(first.to_bytes())
    lazy = MODELS["KernelIV"](dd.from_pandas(data, 3)).fit(like=loaded)
    assert_allclose(lazy.params, MODELS["KernelIV"](data).fit(like=first).params, rtol=1e-4)
    truth = np.mean(np.cosh(data["x"]) ** -2)
    assert lazy.params["x"] == pytest.approx(truth, abs=3 * lazy.bse["x"])


def test_a_resample_that_loses_a_level_is_tuned_afresh():
    data = draw(400).assign(g=np.resize(list("pqrs"), 400))
    earlier = KernelIV.from_formula("y ~ g + [x ~ z]", data).fit()
    model = KernelIV.from_formula("y ~ g + [x ~ z]", data[data["g"] != "s"])
    assert_allclose(model.fit(like=earlier).params, model.fit().params)


@pytest.mark.parametrize(
    ("model", "formula", "settings", "message"),
    [
        (KernelIV, FORMULA, {"like": "first"}, "like must be the results of a fit, not a str"),
        (Kernel2SLS, FORMULA, {}, "like is a fit of KernelIV, and this is Kernel2SLS"),
        (KernelIV, "y ~ a + [x ~ z]", {}, "of like are 'a', 'b', and here they are 'a'"),
        (KernelIV, "y ~ a + b + [x ~ z + v]", {}, "like has 'z' where this model has 'z', 'v'"),
        (KernelIV, FORMULA, {"rank": 20}, "tuned with a rank of .auto."),
    ],
)
def test_a_fit_that_cannot_lend_is_refused_with_the_reason(
    first, model, formula, settings, message
):
    with pytest.raises(NpivoError, match=message):
        model.from_formula(formula, draw(200)).fit(**{"like": first} | settings)
