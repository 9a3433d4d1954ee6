"""A proximal dose response holds at a kink, and where the covariates move the proxies."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import npivo


def fit(data, covariates=""):
    formula = f"y ~ {covariates} [w ~ z]"
    return npivo.KernelProximal.from_formula(formula, pd.DataFrame(data), treatment="a").fit()


def test_the_band_holds_a_kink_in_the_dose():
    """On smooth kernels alone, the curve is ten standard errors off at the kink."""
    u, v, z, w, e = np.random.default_rng(0).normal(size=(5, 40_000))
    a, doses = 0.5 * u + v, np.linspace(-1, 1, 9)
    data = {"a": a, "z": u + z / 2, "w": u + w / 2, "y": np.abs(a) + 0.3 * u + e / 2}
    curve = fit(data).dose_response(at=doses)
    assert np.max(np.abs(curve.predicted_mean - np.abs(doses)) / curve.se_mean) < 3


def test_a_function_of_the_covariates_in_a_proxy_changes_little():
    """A bridge that bends in the proxy as it stands is 0.18 off here, at both doses."""
    u, v, z, w, e, b, c = np.random.default_rng(0).normal(size=(7, 20_000))
    a = (u + 0.7 * v > 0) * 1.0
    data = {"a": a, "b": b, "c": c, "z": u + z / 2, "y": a + u + 1.5 * np.cos(u) + e / 2}
    plain, moved = (
        fit(data | {"w": u + w / 2 + shift}, "b + c +")
        for shift in (0, 3.0 * ((b > 0) & (c < 0.5)))
    )
    means = (each.dose_response().predicted_mean for each in (plain, moved))
    assert_allclose(*means, atol=0.02)
    assert_allclose(moved.dose_response().predicted_mean, 1.5 * np.exp(-0.5) + np.r_[0, 1], 0, 0.06)


def test_the_linear_benchmark_takes_the_proxies_as_they_are():
    u, v, z, w, e, c = np.random.default_rng(0).normal(size=(6, 2000))
    a, z, w = u + v, u + z + c**2, u + w + c**2
    y = a + u + e
    regressors, instruments = (np.c_[a, each, c, np.ones(2000)] for each in (w, z))
    textbook = np.linalg.solve(instruments.T @ regressors, instruments.T @ y)[0]
    found = fit({"a": a, "c": c, "z": z, "w": w, "y": y}, "c +").benchmarks
    assert_allclose(found.loc[("2SLS", "a"), "estimate"], textbook)
