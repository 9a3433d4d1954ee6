"""Kernel2SLS's effects, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS
from statsmodels.formula.api import ols

import npivo
from npivo import Kernel2SLS, NpivoError
from npivo.inference import analysis
from npivo.kernels import Gaussian, Linear, Matern

LINEAR = {"kernel_x": Linear(), "kernel_z": Linear(), "xi": 1e-11, "lam": 1e-11}
QUICK = {"kernel_x": Gaussian(1.0), "kernel_o": Gaussian(1.0), "rank": 20}
QUICK |= {"kernel_z": Matern(1.0), "kernel_o1": Matern(1.0)}
CONTROLLED = "y ~ linear(o) + [x ~ z]"


def draw(n, seed=0, pull=1.0):
    rng = np.random.default_rng(seed)
    z, o, u, e = rng.normal(size=(4, n))
    z = z + 0.5 * o
    x = pull * z + 0.4 * o + u
    data = {"y": 2 * x + o + u + e * (1 + 0.5 * np.tanh(z)), "x": x, "z": z, "o": o}
    return pd.DataFrame(data | {"w": rng.uniform(0.5, 2, n), "g": np.arange(n) % 100})


def two_samples(formula, first, second):
    return Kernel2SLS.from_formula(
        formula, second.drop(columns="x"), stage1_data=first.drop(columns="y")
    )


def assert_near(results, truth, widest):
    """Within three standard errors, of at most `widest`."""
    assert abs(results.params["x"] - truth) < 3 * results.bse["x"] < 3 * widest


@pytest.mark.parametrize("estimand", ["average", "weighted"])
@pytest.mark.parametrize("clustered", [False, True])
def test_linear_kernels_give_2sls(estimand, clustered):
    data = draw(2000)
    own = {"cov_type": "cluster", "cov_kwds": {"groups": "g"}} if clustered else {}
    theirs = {"cov_type": "clustered", "clusters": data["g"]} if clustered else {}
    model = Kernel2SLS.from_formula(CONTROLLED, data, weights="w")
    found = model.fit(**LINEAR, **own, estimand=estimand)
    expected = IV2SLS.from_formula("y ~ 1 + o + [x ~ z]", data, weights=data["w"])
    expected = expected.fit(debiased=True, **theirs)
    assert found.params["x"] == pytest.approx(expected.params["x"], rel=1e-5)
    assert found.bse["x"] == pytest.approx(expected.std_errors["x"], rel=1e-3)


@pytest.mark.parametrize("estimand", ["average", "weighted"])
def test_two_samples_with_different_instruments_give_the_ratio_and_its_error(estimand):
    first, second = draw(1500, 1), draw(12_000, 2).query("abs(z - o / 2) < 1")
    stage_one = ols("x ~ z + o", first).fit(cov_type="HC1")
    reduced = ols("y ~ z + o", second).fit(cov_type="HC1")
    pi, gamma = stage_one.params["z"], reduced.params["z"]
    se = np.hypot(reduced.bse["z"], gamma / pi * stage_one.bse["z"]) / pi  # the delta method
    found = two_samples(CONTROLLED, first, second).fit(**LINEAR, estimand=estimand)
    assert found.params["x"] == pytest.approx(gamma / pi, abs=0.02 * se)
    assert found.bse["x"] == pytest.approx(se, rel=0.01)


def test_a_weak_instruments_interval_is_anderson_and_rubins():
    data = draw(1000, pull=0.15)
    with pytest.warns(npivo.WeakInstrumentWarning):
        found = Kernel2SLS.from_formula(CONTROLLED, data).fit(**LINEAR)
    for limit in found.conf_int().iloc[0]:
        test = ols("I(y - b * x) ~ z + o", data.assign(b=limit)).fit(cov_type="HC1")
        assert abs(test.tvalues["z"]) == pytest.approx(1.96, abs=0.06)


def test_a_weak_instruments_interval_in_two_samples_is_fiellers():
    first, second = draw(1000, 1, 0.15), draw(2000, 2, 0.15)
    stage_one = ols("x ~ z + o", first).fit(cov_type="HC1")
    reduced = ols("y ~ z + o", second).fit(cov_type="HC1")
    for limit in two_samples(CONTROLLED, first, second).fit(**LINEAR).conf_int().iloc[0]:
        gap = reduced.params["z"] - limit * stage_one.params["z"]
        se = np.hypot(reduced.bse["z"], limit * stage_one.bse["z"])
        assert abs(gap) / se == pytest.approx(1.96, abs=0.02)


@pytest.mark.parametrize("seed", [2, 12, 13])
def test_an_idle_instrument_beside_a_strong_one_shows_no_effect(seed):
    """Leaving a row out relates its pull to its treatment, which must not pass for strength."""

    def rows(count, seed):
        z, c, o, u, e, v = np.random.default_rng(seed).normal(size=(6, count))
        x = 0.5 * o + u + 0.5 * e
        w = 0.8 * c + 0.5 * x + v
        return pd.DataFrame({"z": z, "c": c, "o": o, "x": x, "w": w, "y": x + w + o + u})

    model = two_samples("y ~ o + [x + w ~ z + c]", rows(300, seed), rows(500, seed + 100))
    with pytest.warns(npivo.WeakInstrumentWarning, match="'x'"):
        lower, upper = model.fit(rank=30).conf_int().loc["x"]
    assert lower < 1 < upper


def test_effects_and_their_warning_need_no_default_fit(monkeypatch):
    monkeypatch.delattr(analysis, "fit_default")
    with pytest.warns(npivo.WeakInstrumentWarning, match="'x'"):
        Kernel2SLS.from_formula(CONTROLLED, draw(500, pull=0.0)).fit(**QUICK)
    assert_near(Kernel2SLS.from_formula(CONTROLLED, draw(500)).fit(**QUICK), 2, 0.15)


@pytest.mark.parametrize("samples", [1, 2])
def test_rules_in_the_covariates_do_not_pass_for_instruments(samples):
    def rows(seed):
        rng = np.random.default_rng(seed)
        o, (z, u, e) = rng.normal(size=(6, 4000)), rng.normal(size=(3, 4000))
        rule = 3.0 * ((o[0] > 0.2) & (o[1] < 0.4)) - 3.0 * ((o[2] > -0.3) & (o[3] > 0))
        x = z + 1.5 * rule + u
        data = {"y": x + 2 * rule + u + e, "x": x, "z": z + rule}
        return pd.DataFrame(data | {f"o{at}": each for at, each in enumerate(o)})

    formula = "y ~ o0 + o1 + o2 + o3 + o4 + o5 + [x ~ z]"
    model = Kernel2SLS.from_formula(formula, rows(0))
    model = model if samples == 1 else two_samples(formula, rows(0), rows(1))
    assert_near(model.fit(**QUICK), 1, 0.1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_leave_out_mean_does_not_give_the_rows_treatment_away(seed):
    rng, judge = np.random.default_rng(seed), np.arange(1500) % 10
    o, u = rng.normal(size=1500), rng.uniform(size=1500)
    x = 1.0 * (u < 0.5 + 0.15 * rng.normal(size=10)[judge] + 0.05 * o)
    leniency = (np.bincount(judge, x)[judge] - x) / 149
    data = {"y": x + 0.5 * o - 3 * u + 0.5 * rng.normal(size=1500), "x": x, "z": leniency, "o": o}
    model = Kernel2SLS.from_formula("y ~ o + [x ~ z]", pd.DataFrame(data))
    assert_near(model.fit(**QUICK), 1, 0.4)  # least squares gives 2.5


@pytest.mark.parametrize("copies", [1, 3])
def test_many_weak_instruments_do_not_lean_to_least_squares(copies):
    rng, level = np.random.default_rng(0), np.arange(3000) % 100
    o, u, e = rng.normal(size=(3, 3000))
    x = 0.3 * rng.normal(size=100)[level] + 0.3 * o + u
    data = pd.DataFrame({"y": x + o + 2 * u + 0.5 * e, "x": x, "z": level, "o": o})
    data = pd.concat([data] * copies, ignore_index=True)
    found = Kernel2SLS.from_formula("y ~ o + [x ~ C(z)]", data).fit(**QUICK, estimand="weighted")
    assert found.params["x"] == pytest.approx(1, abs=0.35)  # 2SLS is 0.55 off; the error is 0.15


@pytest.mark.parametrize("samples", [1, 2])
def test_the_levels_of_a_linear_control_get_their_own_2sls(samples):
    first, second = (draw(3000, seed).eval("k = g % 3").eval("y = y + k * x") for seed in (1, 2))
    formula, second = "y ~ linear(C(k)) + [x ~ z]", first if samples == 1 else second
    first, second = (each.eval("y = y - o") for each in (first, second))
    model = Kernel2SLS.from_formula(formula, first)
    model = model if samples == 1 else two_samples(formula, first, second)
    found = model.fit(**LINEAR).avg_slopes(by=first["k"])
    reduced, stage_one = (
        rows.groupby("k").apply(lambda part, v=name: part[v].cov(part["z"]) / part["z"].var())
        for rows, name in ((second, "y"), (first, "x"))
    )
    gaps = found["estimate"].to_numpy() - (reduced / stage_one).to_numpy()
    assert (np.abs(gaps) < 0.5 * found["std_error"]).all() and (found["std_error"] < 0.2).all()


def test_groups_that_the_other_sample_cannot_be_put_into_are_named():
    first = draw(600, 1)
    model = two_samples("y ~ o + [x ~ z]", first, draw(600, 2))
    with pytest.warns(npivo.NpivoWarning, match="do not tell these groups apart"):
        model.fit(**QUICK).avg_slopes(by=first["g"] % 2)
    with pytest.raises(NpivoError, match="Group by a covariate"):
        model.fit(**QUICK, estimand="weighted").avg_slopes(by=first["g"] % 2)


def panel(units, periods):
    data, unit = draw(units * periods), np.arange(units * periods) // periods
    lasting = np.random.default_rng(5).normal(size=units)[unit]
    return data.assign(unit=unit, z=data["z"] + lasting, x=data["x"] + lasting).eval(
        "y = y + 4 * @lasting"
    )


CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}


def test_a_panel_of_many_units_gives_within_2sls():
    data = panel(1500, 3)
    model = Kernel2SLS.from_formula("y ~ linear(o + C(unit)) + [x ~ z]", data)
    found = model.fit(**LINEAR, **CLUSTERED)
    within = data - data.groupby("unit").transform("mean")
    expected = IV2SLS.from_formula("y ~ o + [x ~ z]", within[["y", "o", "x", "z"]])
    expected = expected.fit(cov_type="clustered", clusters=data["unit"], debiased=True)
    assert found.params["x"] == pytest.approx(expected.params["x"], rel=1e-5)
    assert found.bse["x"] == pytest.approx(expected.std_errors["x"], rel=2e-3)


def test_low_rank_and_exact_agree_on_units_that_a_stage_lacks():
    model = Kernel2SLS.from_formula("y ~ o + linear(C(unit)) + [x ~ z]", panel(80, 4))
    given = QUICK | CLUSTERED | {"xi": 1e-3, "lam": 1e-3}
    exact, low = (model.fit(**given | {"rank": rank}).fittedvalues for rank in ("exact", 400))
    np.testing.assert_allclose(low, exact, rtol=0, atol=1e-3)
