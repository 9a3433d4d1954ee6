"""Data that strain the numerics give finite answers, and intervals near the true slope of 1."""

import numpy as np
import pandas as pd
import pytest

from tests.hard_inputs.routes import Route, draw


def with_treatment(data, x):
    return data.assign(x=x, y=data.y - data.x + x)


def with_outlier(name):
    return lambda d: (d.assign(**{name: d[name].mask(d.index == 5, 9999)}), {})


def with_factors(first, second):
    factors = {"linear": ["C(first)", "C(second)"]}
    return lambda d: (d.assign(first=first(d.index), second=second(d.index)), factors)


def with_weights(weights):
    return lambda d: (d.assign(weight=weights), {"weights": "weight"})


def with_noise_covariates(data):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(data), 30))).add_prefix("c")
    return data.join(noise), {"o": ["o", "b", "g", *noise]}


DESIGNS = {
    "20 rows": lambda d: (d[:20], {"o": ["o"], "linear": []}),
    "no noise": lambda d: (d.assign(y=d.x + np.sin(d.o)), {}),
    "outcome is the treatment": lambda d: (d.assign(y=d.x), {}),
    "outlying treatment": lambda d: (with_treatment(d, d.x.mask(d.index == 5, 9999)), {}),
    "outlying instrument": with_outlier("z"),
    "outlying covariate": with_outlier("o"),
    "three doses": lambda d: (with_treatment(d, np.digitize(d.x, [-0.5, 0.5])), {}),
    "95% zeros": lambda d: (with_treatment(d, 5 * (d.x - d.x.quantile(0.95)).clip(0)), {}),
    "instrument in one row": lambda d: (d.assign(z=d.z == d.z.max()), {}),
    "categorical instrument": lambda d: (d.assign(z=pd.qcut(d.z, 5, list("abcde"))), {}),
    "uneven weights": with_weights(lambda d: np.exp(3 * d.spare)),
    "vanishing weights": with_weights(lambda d: np.where(d.spare > 0, 1e-200, 1)),
    "two absorbed factors": with_factors(lambda row: row % 53, lambda row: row // 3 % 51),
    "singleton levels": with_factors(lambda row: np.minimum(row, 60), lambda row: row % 2),
    "30 idle covariates": with_noise_covariates,
}


def assert_finite(results, data):
    treatment = "x" if len(results.params) > 1 else None
    tables = (
        results.conf_int(),
        results.get_prediction(data[:9]).summary_frame(),
        results.dose_response(treatment=treatment).conf_int(uniform=True),
    )
    assert all(np.isfinite(table.to_numpy()).all() for table in tables)
    assert "nan" not in results.summary().as_text().lower().split()


@pytest.mark.parametrize("design", DESIGNS)
def test_the_slope_survives(model, design, data):
    data, roles = DESIGNS[design](data)
    results = model.fit(data, **roles)
    assert_finite(results, data)
    low, high = results.conf_int(0.001).loc["x"]
    assert low - 1e-3 < 1 < high + 1e-3


def test_an_outcome_that_is_constant_within_groups_has_no_effect(model, data):
    results = model.fit(data.assign(y=data.g == "west"))
    assert_finite(results, data)
    assert abs(results.params["x"]) < 0.01


@pytest.mark.parametrize("rank", [1, 1000])
def test_the_extremes_of_rank(model, rank, data):
    results = model.build(data[:100]).fit(rank=rank)
    assert_finite(results, data)
    assert abs(results.params["x"] - 1) < 4 * results.bse["x"]


def test_continuous_binary_and_categorical_treatments_together():
    data = draw(600)
    z2, z3 = np.random.default_rng(1).normal(size=(2, 600))
    data = data.assign(z2=z2, z3=z3, d=z2 + 0.3 * data.w > 0)
    data["c"] = pd.cut(z3 + 0.3 * data.w, [-9, -0.5, 0.5, 9], labels=list("pqr"))
    data["y"] += 2 * data.d - (data.c == "r")
    results = Route("KernelIV").fit(data, x=["x", "d", "c"], z=["z", "z2", "z3"])
    assert_finite(results, data)
    assert (abs(results.params - [1, 2, 0, -1]) < 3.5 * results.bse).all()
