"""Fixed effects take one path, whatever their number of levels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from linearmodels import IV2SLS
from numpy.testing import assert_allclose

import npivo
from tests.calibration.fits import fit

TWO_WAY = "y ~ linear(C(unit) + C(period)) + [x ~ z]"


def panel(units, periods, seed=0):
    """The effect is 2, and the units' and periods' effects confound."""
    rng = np.random.default_rng(seed)
    unit, period = np.divmod(np.arange(units * periods), periods)
    z, u, e, o = rng.normal(size=(4, len(unit)))
    level = rng.normal(size=units)[unit] + rng.normal(size=periods)[period]
    rows = pd.DataFrame({"unit": unit, "period": period, "z": z, "o": o, "x": z + level + u})
    return rows.assign(f=2 * rows.x + level, y=2 * rows.x + level + u + 0.5 * e)


def test_errors_do_not_jump_between_fifty_units_and_fifty_one():
    more, fewer = (fit(TWO_WAY, panel(51, 2).head(n), cluster="unit") for n in (102, 100))
    assert fewer.bse["x"] == pytest.approx(more.bse["x"], rel=0.15)
    assert more.anderson_rubin().bounded and fewer.anderson_rubin().bounded


def test_intervals_for_f_count_the_error_of_a_few_units_own_effects():
    def share(data):
        limits = fit(TWO_WAY, data, cluster="unit").get_prediction(data).conf_int()
        return data["f"].between(limits["lower"], limits["upper"]).mean()

    assert np.mean([share(panel(50, 6, seed)) for seed in range(4)]) > 0.9


def test_effects_cost_their_levels_unless_they_are_nested_in_the_clusters():
    data, formula = panel(600, 2).assign(row=range(1200)), "y ~ linear(C(unit)) + [x ~ z]"
    robust = fit(formula, data).bse["x"]
    assert fit(formula, data, cluster="row").bse["x"] == pytest.approx(robust, rel=0.03)
    serial = fit(formula, data, cov_type="HAC", cov_kwds={"maxlags": 0})
    assert serial.bse["x"] == pytest.approx(robust, rel=0.01)
    assert fit(formula, data, cluster="unit").bse["x"] == pytest.approx(robust, rel=0.1)


@pytest.mark.parametrize(
    "controls",
    [
        "C(unit) + C(unit):year",
        "C(unit):year",
        "C(period) + C(unit):o",
        "C(unit) + C(unit):year + C(unit):o + year",
    ],
)
def test_slopes_by_level_equal_dummy_columns(controls):
    data = panel(30, 10).eval("year = 2000 + period").eval("y = y + sin(unit) * period")
    results = fit(f"y ~ linear({controls}) + [x ~ z]", data)
    kept = controls.removesuffix(" + year")
    dummies = IV2SLS.from_formula(f"y ~ 1 + {kept} + [x ~ z]", data).fit(debiased=True)
    row = results.benchmarks.loc["2SLS", "x"]
    expected = dummies.params["x"], dummies.std_errors["x"]
    assert_allclose(row[["estimate", "std_error"]].tolist(), expected, rtol=1e-4)
    loaded = npivo.Results.from_bytes(results.to_bytes())
    assert_allclose(loaded.predict(data[::7]), results.fittedvalues[::7])
    assert results.resid.std() == pytest.approx(dummies.resids.std(), rel=0.1)


def test_thousands_of_levels_may_each_have_a_trend():
    data = panel(2500, 5).eval("y = y + sin(unit) * period").eval("z = z + sin(unit) * period")
    results = fit(
        "y ~ linear(C(unit) + C(period) + C(unit):period) + [x ~ z]", data, cluster="unit"
    )
    assert abs(results.params["x"] - 2) < 3 * results.bse["x"] < 0.1


def test_singletons_are_dropped_and_counted_until_none_is_left():
    core = panel(40, 5)
    # Each unit of the chain is left with one row once the next has gone.
    chain = panel(3, 2).assign(unit=[50, 50, 51, 51, 52, 52], period=[0, 7, 7, 8, 8, 9])
    data = pd.concat([core, chain], ignore_index=True)
    whole, expected = fit(TWO_WAY, data), fit(TWO_WAY, core)
    assert any("6 of 206 rows as singletons" in note for note in whole.notes)
    assert whole.nobs == 200
    assert_allclose([whole.params, whole.bse], [expected.params, expected.bse])
    with pytest.warns(npivo.NpivoWarning, match="singletons"):
        assert whole.predict(data).isna().tolist() == [False] * 200 + [True] * 6


def test_nothing_but_singletons_is_refused():
    with pytest.raises(npivo.NpivoError, match="alone in a level of 'unit'"):
        fit("y ~ linear(C(unit)) + [x ~ z]", panel(100, 1))


@pytest.mark.parametrize("units", [20, 100])
def test_what_the_effects_span_together_is_named(units):
    data = panel(units, 6).eval("age = unit % 37 + period").eval("mix = age + o")
    effects = "C(unit) + C(period)"
    for bracket in ("[x ~ age]", "[age ~ z]"):
        with pytest.raises(npivo.NpivoError, match="'age' is determined by the fixed effects of"):
            fit(f"y ~ linear({effects}) + {bracket}", data)
    with pytest.raises(npivo.NpivoError, match=r"'mix' is determined by .*'period' and by 'o'"):
        fit(f"y ~ linear({effects} + o) + [x ~ mix]", data)
    results = fit(f"y ~ linear({effects} + age) + [x ~ z]", data)
    assert any("'age' is determined" in note for note in results.notes)
    assert_allclose(results.bse, fit(TWO_WAY, data).bse)


def test_instruments_count_by_their_rank():
    rng = np.random.default_rng(0)
    quarter, year = rng.integers([[4], [6]], size=(2, 5000))
    u, e = rng.normal(size=(2, 5000))
    data = pd.DataFrame({"quarter": quarter, "year": year, "x": 0.3 * quarter + u})
    data = data.assign(y=data["x"] + 0.5 * u + e)
    dummies = pd.get_dummies(6 * quarter + year, prefix="d", dtype=int).iloc[:, 6:]
    crossed, listed = (
        fit(f"y ~ linear(C(year)) + [x ~ {z}]", data.join(dummies))
        for z in ("C(quarter):C(year)", " + ".join(dummies))
    )
    assert_allclose(crossed.first_stage["f_statistic"], listed.first_stage["f_statistic"], 1e-3)
    assert_allclose(crossed.anderson_rubin().intervals, listed.anderson_rubin().intervals, 1e-3)
    assert crossed.test_overidentification().df == listed.test_overidentification().df == 17
    assert len(crossed.benchmarks.loc["first stage"]) == 18


def test_a_dask_frame_gives_the_same_fit():
    data = panel(200, 4).assign(firm=np.random.default_rng(0).integers(150, size=800))
    formula = "y ~ o + linear(C(unit) + C(firm) + C(period):o) + [x ~ z]"
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": ["unit", "firm"]}}
    local, lazy = (
        npivo.KernelIV.from_formula(formula, each).fit(**settings)
        for each in (data, dd.from_pandas(data, 3))
    )
    assert lazy.nobs == local.nobs < 800
    assert_allclose(lazy.conf_int(), local.conf_int(), rtol=1e-5)
    assert_allclose(lazy.benchmarks["std_error"], local.benchmarks["std_error"], rtol=1e-6)


def test_the_heterogeneity_test_says_that_linear_controls_share_their_trends():
    data = panel(50, 6)
    test = fit("y ~ o + linear(period) + [x ~ z]", data).test_heterogeneity()
    assert "trends in 'period'" in test.caveat and test.caveat in repr(test)
    assert not fit("y ~ o + [x ~ z]", data).test_heterogeneity().caveat


@pytest.mark.parametrize(
    ("controls", "named"),
    [
        ("C(unit)", "the fixed effects of 'unit'"),
        ("C(unit) + period", "the trends in 'period' or the fixed effects of 'unit'"),
    ],
)
def test_the_heterogeneity_test_calls_no_fixed_effect_a_trend(controls, named):
    test = fit(f"y ~ o + linear({controls}) + [x ~ z]", panel(50, 6)).test_heterogeneity()
    assert f"rejects if {named} differ" in test.caveat


@pytest.mark.parametrize("design", ["a cutoff", "a kink", "two by two"])
def test_an_instrument_that_linear_controls_determine_keeps_its_strength(design):
    rng = np.random.default_rng(0)
    (s, t), (o, u, e) = rng.uniform(-1, 1, (2, 4000)), rng.normal(size=(3, 4000))
    s, t = (1.0 * (s > 0), 1.0 * (t > 0)) if design == "two by two" else (s, t)
    z = {"a cutoff": 1.0 * (s > 0), "a kink": 2 * np.maximum(s, 0), "two by two": s * t}[design]
    x = 1.0 * (1.5 * z + 0.5 * s + u > 1)
    data = {"s": s, "t": t, "o": o, "z": z, "x": x, "y": x + s + 0.7 * t + o + u + 0.5 * e}
    results = fit("y ~ o + linear(s + t) + [x ~ z]", data)
    linear = results.benchmarks.loc["2SLS", "x"]
    assert results.bse["x"] < 1.3 * linear["std_error"]
    assert abs(results.params["x"] - linear["estimate"]) < linear["std_error"]
