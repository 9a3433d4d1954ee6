"""Safeguards that only rare data call on. The dense twin checks the formulas of the others."""

import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.default.stage_two import _plausible
from npivo.gp.block_priors import isotropic
from tests.calibration.fits import covers, fit


def test_an_effect_where_the_instrument_moves_nobody_is_not_taken_as_known():
    """The rows cannot show that the slope is 2 where o is over 0.5, and 1 elsewhere."""
    z, u, e, t = np.random.default_rng(0).normal(size=(4, 20_000))
    o = np.tanh(t)
    x, apart = 2 * (0.3 - o).clip(0) * z + u, o > 0.5
    y = x * (1 + apart) + u * ~apart + e
    assert covers(fit("y ~ o + [x ~ z]", {"z": z, "o": o, "x": x, "y": y}), 1 + apart.mean())


def test_no_block_of_f_is_expected_to_vary_over_four_times_as_much_as_the_outcome():
    values = np.random.default_rng(0).normal(size=(500, 4))
    modest, vast = (isotropic("block", np.arange(3), amplitude) for amplitude in (0.1, 1e6))
    assert np.array_equal(_plausible(modest, values.T @ values, 0.5).factor, modest.factor)
    held = values[:, :3] @ _plausible(vast, values.T @ values, 0.5).factor
    assert 0.5 * np.sum(held**2) == pytest.approx(4 * np.sum(values[:, 3] ** 2))


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
def test_an_instrument_with_no_linear_pull_still_counts(model):
    z, z2, u, e = np.random.default_rng(0).normal(size=(4, 3000))
    x = z * z2 + 0.7 * u
    data = pd.DataFrame({"z": z, "z2": z2, "x": x, "y": x + u + e})
    assert covers(model.from_formula("y ~ [x ~ z + z2]", data).fit(), 1, widest=0.3)


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
def test_many_instruments_that_are_set_by_cluster_do_not_learn_the_clusters_shocks(model):
    def error(seed):
        rng, site = np.random.default_rng(seed), np.arange(3000) % 100
        z, shock = rng.normal(size=(100, 25))[site], rng.normal(size=100)[site]
        x = z.sum(axis=1) / 5 + shock + rng.normal(size=3000)
        data = pd.DataFrame(z).add_prefix("z")
        formula = f"y ~ [x ~ {' + '.join(data)}]"
        data = data.assign(x=x, y=x + shock + 0.3 * rng.normal(size=3000), site=site)
        return fit(formula, data, cluster="site", model=model).params["x"] - 1

    # 2SLS is 0.2 too high.
    assert abs(np.mean([error(seed) for seed in range(5)])) < 0.12


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
def test_curves_in_an_instrument_that_is_set_by_cluster_do_not_learn_them_either(model):
    def gap(seed):
        rng, site = np.random.default_rng(seed), np.arange(3000) % 100
        z, shock = rng.normal(size=(2, 100))[:, site]
        x = z + shock + rng.normal(size=3000)
        data = {"site": site, "z": z, "x": x, "y": x + shock + 0.3 * rng.normal(size=3000)}
        results = fit("y ~ [x ~ z]", data, cluster="site", model=model)
        return results.params["x"] - results.benchmarks.loc[("2SLS", "x"), "estimate"]

    # Least squares is 0.33 above 2SLS.
    assert abs(np.mean([gap(seed) for seed in range(5)])) < 0.05


def test_no_kernel_in_an_instrument_is_finer_than_half_its_standard_deviation():
    z, u, e = np.random.default_rng(0).normal(size=(3, 2000))
    x = z + np.sin(6 * z) + u / 2
    (location,) = fit(
        "y ~ [x ~ z]", {"z": z, "x": x, "y": x + u + e}
    )._analysis.fit.design.locations
    shortest = min(term.bumps.lengthscales.min() for term in location.columns.terms)
    assert shortest == pytest.approx(0.5)


def test_two_cases_of_one_judge_add_their_covariance_to_the_variance():
    """The last term of Chao et al.'s (2012) variance, which 2SLS on the leave-out mean lacks."""
    rng, judge = np.random.default_rng(0), np.arange(6000) % 3000
    x = 0.4 * rng.normal(size=3000)[judge] + (u := rng.normal(size=6000))
    y = x + u + 0.2 * rng.normal(size=6000)
    results = fit("y ~ [x ~ C(judge)]", {"judge": judge, "x": x, "y": y}, estimand="weighted")
    x, e = x - x.mean(), y - y.mean() - results.params["x"] * (x - x.mean())
    other = np.roll(x, 3000)
    variance = (other**2 @ e**2 + (x * e) @ np.roll(x * e, 3000)) / (other @ x) ** 2
    assert results.bse["x"] == pytest.approx(np.sqrt(variance), rel=0.05)
